package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// epoch is the time of everything in an image, so that the same files give the same digest.
var epoch = time.Unix(0, 0).UTC()

// index returns an image for each worker, under its platform.
func (r release) index(ctx context.Context, workers []string) (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	seen := map[string]string{}
	for _, worker := range workers {
		platform, err := platformOf(worker)
		if err != nil {
			return nil, err
		}
		if other, taken := seen[platform.String()]; taken {
			return nil, fmt.Errorf("%s and %s are both for %s", other, worker, platform)
		}
		seen[platform.String()] = worker
		image, err := r.image(ctx, worker, platform)
		if err != nil {
			return nil, err
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

func (r release) image(ctx context.Context, worker string, platform v1.Platform) (v1.Image, error) {
	own, err := r.layers(worker)
	if err != nil {
		return nil, err
	}
	config := r.config()
	var layers []mutate.Addendum
	if r.javaHost != "" {
		if layers, config.Env, err = pull(ctx, r.javaBase, platform); err != nil {
			return nil, fmt.Errorf("pull %s for %s: %w", r.javaBase, platform, err)
		}
	}
	for _, entries := range own {
		layer, err := pack(entries)
		if err != nil {
			return nil, err
		}
		layers = append(layers, mutate.Addendum{Layer: layer})
	}

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch}, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), layers...)
}

// pull returns the layers and the variables of an image in a registry.
func pull(ctx context.Context, reference string, platform v1.Platform) (layers []mutate.Addendum, env []string, _ error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, nil, err
	}
	image, err := remote.Image(parsed, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, nil, err
	}
	// A tag with a single image is served whatever platform was asked for.
	if config.Architecture != platform.Architecture {
		return nil, nil, fmt.Errorf("the image is for %s", config.Architecture)
	}
	pulled, err := image.Layers()
	if err != nil {
		return nil, nil, err
	}
	for _, layer := range pulled {
		kind, err := layer.MediaType()
		if err != nil {
			return nil, nil, err
		}
		if kind == types.DockerLayer { // The same bytes, under the name that an OCI manifest may have.
			kind = types.OCILayer
		}
		layers = append(layers, mutate.Addendum{Layer: layer, MediaType: kind})
	}
	return layers, config.Config.Env, nil
}

func pack(entries []entry) (v1.Layer, error) {
	var packed bytes.Buffer
	if err := writeTar(&packed, entries); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func writeTar(out io.Writer, entries []entry) error {
	archive := tar.NewWriter(out)
	for _, e := range entries {
		header := &tar.Header{Name: e.path[1:], Mode: int64(e.mode.Perm()), Uid: e.owner, Gid: e.owner, ModTime: epoch}
		if e.mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		switch e.mode.Type() {
		case fs.ModeDir:
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, string(e.content)
		default:
			header.Typeflag, header.Size = tar.TypeReg, int64(len(e.content))
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content[:header.Size]); err != nil {
			return err
		}
	}
	return archive.Close()
}
