package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// writeFiles writes the image's files into a new folder, with one tree for each owner, since that is how a Dockerfile's COPY sets owners.
func (r release) writeFiles(folder, worker string) error {
	if _, err := platformOf(worker); err != nil {
		return err
	}
	layers, err := r.layers(worker)
	if err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	for _, e := range slices.Concat(layers...) {
		if err := e.write(filepath.Join(folder, strconv.Itoa(e.owner), e.path)); err != nil {
			return err
		}
	}
	return nil
}

func (e entry) write(name string) error {
	err := os.MkdirAll(filepath.Dir(name), 0o755)
	if err != nil {
		return err
	}
	switch e.mode.Type() {
	case fs.ModeSymlink:
		return os.Symlink(string(e.content), name)
	case fs.ModeDir:
		err = os.MkdirAll(name, 0o755)
	default:
		err = os.WriteFile(name, e.content, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Chmod(name, e.mode) // Whatever the umask is.
}
