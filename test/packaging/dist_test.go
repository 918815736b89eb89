//go:build e2e

package packaging

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestArchivesRunOutsideTheCheckout(t *testing.T) {
	testbed.NeedFull(t, "compiles the worker again")
	dist, unpacked := t.TempDir(), t.TempDir()
	run(t, checkout(t), "make", "dist", "DIST="+dist, "VERSION=1.2.3")
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	must(t, err)

	for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
		name := "lockstep-1.2.3-" + platform
		archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
		must(t, err)
		if line := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name); !strings.Contains(string(sums), line) {
			t.Errorf("SHA256SUMS lacks %q", line)
		}
		run(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
		_, err = os.Stat(filepath.Join(unpacked, name, "LICENSE"))
		must(t, err)
		checkBinary(t, filepath.Join(unpacked, name, "worker"), platform)
	}

	dir := filepath.Join(unpacked, "lockstep-1.2.3-"+runtime.GOOS+"-"+runtime.GOARCH)
	binary := filepath.Join(dir, "worker")
	mustReportVersion(t, binary, "Lockstep 1.2.3 (commit "+run(t, checkout(t), "git", "rev-parse", "HEAD"))
	runFileExamples(t, binary, dir)
}

func checkBinary(t *testing.T, path, platform string) {
	info, err := buildinfo.ReadFile(path)
	must(t, err)
	system, architecture, _ := strings.Cut(platform, "-")
	for key, value := range map[string]string{"GOOS": system, "GOARCH": architecture, "CGO_ENABLED": "0"} {
		if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
			t.Errorf("%s was not built with %s=%s", path, key, value)
		}
	}
	if system != "linux" {
		return // Every program on macOS loads the system's library.
	}
	binary, err := elf.Open(path)
	must(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s needs a dynamic linker", path)
	}
}
