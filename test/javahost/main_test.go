//go:build e2e

// Package javahost runs Java plugins on real workers: those of testdata, and with LOCKSTEP_FULL=1 some that others wrote.
package javahost

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

type props = testbed.Properties

var (
	bed        *testbed.Bed
	must       = testbed.Must
	eventually = testbed.Polling{Patience: 6 * time.Minute, Pace: 250 * time.Millisecond}.Eventually
)

func TestMain(m *testing.M) { os.Exit(testbed.RunSuite(m, &bed)) }

// examplePlugins returns a plugin.path with two versions of the plugins in testdata, and some that are broken.
var examplePlugins = sync.OnceValues(func() (string, error) {
	ctx, dir := context.Background(), filepath.Join(bed.Dir(), "plugins")
	in, err := testbed.Install(ctx)
	if err != nil {
		return "", err
	}
	sources, _ := filepath.Glob("testdata/example/*.java")
	if err := in.CompileJava(ctx, filepath.Join(dir, "new"), sources...); err != nil {
		return "", err
	}
	if err := os.CopyFS(filepath.Join(dir, "old"), os.DirFS(filepath.Join(dir, "new"))); err != nil {
		return "", err
	}
	const services = "META-INF/services/org.apache.kafka."
	return dir, writeFiles(dir, map[string]string{
		"new/version.txt": "2.0", "old/version.txt": "1.0",
		"old/" + services + "connect.sink.SinkConnector":              "example.Lines",
		"new/" + services + "connect.sink.SinkConnector":              "example.Stillborn\nexample.Lines",
		"new/" + services + "connect.source.SourceConnector":          "example.Numbers",
		"new/" + services + "connect.transforms.Transformation":       "example.Shout",
		"new/" + services + "connect.transforms.predicates.Predicate": "example.IsQuiet",
		"new/" + services + "connect.storage.Converter":               "example.Backwards",
		"new/" + services + "common.config.provider.ConfigProvider":   "example.Vault",

		"torn/torn.jar":   "half a download",
		"garbled/A.class": "", "garbled/" + services + "connect.sink.SinkConnector": "not a class's name",
	})
})

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.3000s", part, text)
		}
	}
}
