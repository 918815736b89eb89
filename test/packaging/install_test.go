//go:build e2e

package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// It installs what is committed, as a user would, and so without our build tags.
func TestGoInstallFromGit(t *testing.T) {
	testbed.NeedFull(t, "compiles the worker again")
	clone, bin := filepath.Join(t.TempDir(), "lockstep.git"), t.TempDir()
	run(t, checkout(t), "git", "clone", "--quiet", "--bare", ".", clone)
	run(t, clone, "git", "tag", "--force", "--no-sign", "v0.99.0", run(t, checkout(t), "git", "rev-parse", "HEAD"))

	gitConfig := filepath.Join(t.TempDir(), "config")
	const redirection = "[url \"file://%s\"]\ninsteadOf = https://%s\n[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n"
	must(t, os.WriteFile(gitConfig, fmt.Appendf(nil, redirection, clone, modulePath), 0o600))
	run(t, checkout(t), "go", "mod", "download")
	for variable, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": gitConfig,
		"GOPRIVATE":         modulePath,
		"GOBIN":             bin,
		// The made-up tag must not stay in the user's module cache. That serves the libraries, which Go has already verified.
		"GOMODCACHE": t.TempDir(),
		"GOPROXY":    "file://" + run(t, "", "go", "env", "GOMODCACHE") + "/cache/download",
		"GOSUMDB":    "off",
		// With these, most packages are those that `make dist` has compiled.
		"GOFLAGS":     "-modcacherw -trimpath",
		"CGO_ENABLED": "0",
	} {
		t.Setenv(variable, value)
	}

	dir := besideExamples(t)
	run(t, dir, "go", "install", modulePath+"/cmd/worker@v0.99.0")
	binary := filepath.Join(bin, "worker")
	mustReportVersion(t, binary, "Lockstep 0.99.0 (")
	runFileExamples(t, binary, dir)
}
