package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

var notInTag = regexp.MustCompile(`[^\w.-]`)

func (r release) tag() string {
	tag := notInTag.ReplaceAllString(cmp.Or(r.version, "latest"), "_")
	if r.javaHost != "" {
		return tag + "-java"
	}
	return tag
}

// writeArchive writes the images as an OCI layout in a tar file. After a failure the file is as it was.
func (r release) writeArchive(ctx context.Context, file string, workers []string) error {
	index, err := r.index(ctx, workers)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(file), ".image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	folder, err := layout.Write(filepath.Join(scratch, "layout"), empty.Index)
	if err != nil {
		return err
	}
	err = folder.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": r.tag(),
		"io.containerd.image.name":          "docker.io/library/lockstep:" + r.tag(), // What Docker and Kubernetes mean by lockstep:TAG.
	}))
	if err != nil {
		return err
	}
	entries, err := readTree(string(folder), "/")
	if err != nil {
		return err
	}
	draft, err := os.Create(filepath.Join(scratch, "draft"))
	if err != nil {
		return err
	}
	if err := errors.Join(writeTar(draft, withFolders(entries)), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}
