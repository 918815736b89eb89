package main

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// platformOf returns where a worker runs. It refuses one that could not start in an empty image.
func platformOf(worker string) (v1.Platform, error) {
	info, err := buildinfo.ReadFile(worker)
	if err != nil {
		return v1.Platform{}, err
	}
	var platform v1.Platform
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS":
			platform.OS = setting.Value
		case "GOARCH":
			platform.Architecture = setting.Value
		}
	}
	if platform.OS != "linux" {
		return platform, fmt.Errorf("%s is built for %s, and an image needs GOOS=linux", worker, platform.OS)
	}
	binary, err := elf.Open(worker)
	if err != nil {
		return platform, fmt.Errorf("%s: %w", worker, err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return platform, fmt.Errorf("%s needs a dynamic linker, which the image lacks: build it with CGO_ENABLED=0", worker)
	}
	return platform, nil
}
