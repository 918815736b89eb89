package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program builds an empty program for Linux on amd64, in place of a worker.
func program(t *testing.T, directive string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n"+directive+"\nfunc main() {}\n"), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "program", "main.go")
	build.Dir, build.Env, build.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64"), t.Output()
	must(t, build.Run())
	return filepath.Join(dir, "program")
}

func TestTheSameWorkerGivesTheSameArchive(t *testing.T) {
	worker := program(t, "")
	var archives [2][]byte
	for i := range archives {
		file := filepath.Join(t.TempDir(), "new folder", "image.tar")
		must(t, release{version: "1.2.3"}.writeArchive(t.Context(), file, []string{worker}))
		var err error
		archives[i], err = os.ReadFile(file)
		must(t, err)
	}
	if !slices.Equal(archives[0], archives[1]) {
		t.Error("the archives differ")
	}
}

func TestWhatCouldNotRunIsRefused(t *testing.T) {
	worker := program(t, "")
	for want, c := range map[string]struct {
		release release
		workers []string
	}{
		"no such file":             {workers: []string{"missing"}},
		"could not read Go build":  {workers: []string{"go.mod"}},
		"needs a dynamic linker":   {workers: []string{program(t, `//go:cgo_import_dynamic _ _ "libc.so.6"`)}},
		"are both for linux/amd64": {workers: []string{worker, worker}},
		"read the Java host":       {release{javaHost: t.TempDir()}, []string{worker}},
	} {
		file := filepath.Join(t.TempDir(), "image.tar")
		must(t, os.WriteFile(file, []byte("earlier"), 0o600))
		if err := c.release.writeArchive(t.Context(), file, c.workers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if kept, _ := os.ReadFile(file); string(kept) != "earlier" {
			t.Errorf("%s: the earlier archive is lost", want)
		}
	}
}

// serveBase returns the name of an image in Docker's format, in a registry on loopback.
func serveBase(t *testing.T, architecture string) string {
	t.Setenv("HOME", t.TempDir()) // Without the user's logins.
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	base, err := random.Image(100, 2)
	must(t, err)
	config, err := base.ConfigFile()
	must(t, err)
	config.OS, config.Architecture = "linux", architecture
	config.Config = v1.Config{Env: []string{"JAVA_HOME=/jre"}, Entrypoint: []string{"/other"}}
	base, err = mutate.ConfigFile(base, config)
	must(t, err)
	reference, err := name.ParseReference(server.Listener.Addr().String() + "/jre:25")
	must(t, err)
	must(t, remote.Write(reference, base))
	return reference.String()
}

func firstIndex(t *testing.T, tags v1.ImageIndex) v1.ImageIndex {
	manifest, err := tags.IndexManifest()
	must(t, err)
	index, err := tags.ImageIndex(manifest.Manifests[0].Digest)
	must(t, err)
	return index
}

func TestTheJavaImageHasItsBasesLayersAndVariables(t *testing.T) {
	worker, platform := program(t, ""), v1.Platform{OS: "linux", Architecture: "amd64"}
	r := release{javaHost: t.TempDir(), javaBase: serveBase(t, "amd64")}
	must(t, os.WriteFile(filepath.Join(r.javaHost, "host.jar"), []byte("jar"), 0o600))
	folder := t.TempDir()
	must(t, r.writeArchive(t.Context(), filepath.Join(folder, "image.tar"), []string{worker}))
	must(t, exec.CommandContext(t.Context(), "tar", "-C", folder, "-xf", filepath.Join(folder, "image.tar")).Run())
	tags, err := layout.ImageIndexFromPath(folder)
	must(t, err)
	must(t, validate.Index(tags))
	images, err := partial.FindImages(firstIndex(t, tags), match.Platforms(platform))
	if err != nil || len(images) != 1 {
		t.Fatalf("got %d images, %v", len(images), err)
	}
	image := images[0]
	config, err := image.ConfigFile()
	must(t, err)
	if c := config.Config; !slices.Equal(c.Env, []string{"JAVA_HOME=/jre"}) || !slices.Equal(c.Entrypoint, []string{"/worker"}) {
		t.Errorf("got %+v", c)
	}
	manifest, err := image.Manifest()
	must(t, err)
	if len(manifest.Layers) != 5 || slices.ContainsFunc(manifest.Layers, func(d v1.Descriptor) bool { return d.MediaType != types.OCILayer }) {
		t.Errorf("got %+v", manifest.Layers)
	}

	r.javaBase = serveBase(t, "arm64")
	if _, err := r.image(t.Context(), worker, platform); err == nil || !strings.Contains(err.Error(), "the image is for arm64") {
		t.Errorf("got %v", err)
	}
}
