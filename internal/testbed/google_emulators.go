package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Environment variables that name Google's emulators, where the Cloud SDK is in no usual place.
const (
	// EnvSpannerEmulator is the path of the program emulator_main.
	EnvSpannerEmulator = "LOCKSTEP_SPANNER_EMULATOR"
	// EnvPubSubEmulator is the path of cloud-pubsub-emulator-VERSION-all.jar.
	EnvPubSubEmulator = "LOCKSTEP_PUBSUB_EMULATOR"
)

// A GoogleEmulator is one of Google's own emulators. It keeps its data in memory.
type GoogleEmulator struct {
	*Process
	// Addr is the HOST:PORT of its API: gRPC without TLS.
	Addr string
}

var (
	spannerEmulator = sdkComponent{
		title: "Google's Spanner emulator", name: "cloud-spanner-emulator", aptPackage: "google-cloud-cli-spanner-emulator",
		variable: EnvSpannerEmulator, pattern: "bin/cloud_spanner_emulator/emulator_main",
	}
	pubSubEmulator = sdkComponent{
		title: "Google's Pub/Sub emulator", name: "pubsub-emulator", aptPackage: "google-cloud-cli-pubsub-emulator",
		variable: EnvPubSubEmulator, pattern: "platform/pubsub-emulator/lib/cloud-pubsub-emulator-*.jar",
	}
)

// CheckSpanner returns the error with which [Bed.StartSpanner] would find no emulator,
// for a test that would otherwise learn of it late.
func CheckSpanner() error {
	_, err := spannerEmulator.find()
	return err
}

// StartSpanner starts Google's Spanner emulator, without instances.
func (b *Bed) StartSpanner(ctx context.Context) (*GoogleEmulator, error) {
	program, err := spannerEmulator.find()
	if err != nil {
		return nil, err
	}
	return b.startGoogleEmulator(ctx, "spanner", func(addr string) []string { return []string{program, "--host_port", addr} })
}

// StartPubSub starts Google's Pub/Sub emulator, without topics.
func (b *Bed) StartPubSub(ctx context.Context) (*GoogleEmulator, error) {
	jar, err := pubSubEmulator.find()
	if err != nil {
		return nil, err
	}
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	return b.startGoogleEmulator(ctx, "pubsub", func(addr string) []string {
		java := in.javaTool("java")
		return slices.Concat([]string{java}, quickJVM, []string{"-Xmx1g", "-jar", jar, "--host=127.0.0.1", "--port=" + portOf(addr)})
	})
}

func (b *Bed) startGoogleEmulator(ctx context.Context, name string, argv func(addr string) []string) (*GoogleEmulator, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess(name)
	if err != nil {
		return nil, err
	}
	p.argv = argv(addr)
	p.ready = func(ctx context.Context) error { return listening(ctx, addr) }
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &GoogleEmulator{p, addr}, nil
}

// sdkComponent is an optional part of the Cloud SDK.
type sdkComponent struct {
	title, name, aptPackage, variable string
	// pattern matches its file, from the SDK's root.
	pattern string
}

func (c sdkComponent) find() (string, error) {
	if path := os.Getenv(c.variable); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("%s: %w", c.variable, err)
		}
		return filepath.Abs(path)
	}
	for _, root := range sdkRoots() {
		if found, _ := filepath.Glob(filepath.Join(root, c.pattern)); len(found) > 0 {
			return found[len(found)-1], nil
		}
	}
	remedy := fmt.Sprintf("run `gcloud components install %s` or `apt-get install %s`, or set %s to the path of %s",
		c.name, c.aptPackage, c.variable, filepath.Base(c.pattern))
	return "", &MissingError{What: c.title, Remedy: remedy}
}

func sdkRoots() []string {
	var roots []string
	if gcloud, err := exec.LookPath("gcloud"); err == nil {
		if gcloud, err = filepath.EvalSymlinks(gcloud); err == nil {
			roots = append(roots, filepath.Dir(filepath.Dir(gcloud)))
		}
	}
	parents := []string{"/usr/lib", "/usr/lib64", "/usr/share", "/usr/local", "/opt"}
	if home, err := os.UserHomeDir(); err == nil {
		parents = append(parents, home)
	}
	for _, parent := range parents {
		roots = append(roots, filepath.Join(parent, "google-cloud-sdk"))
	}
	return roots
}
