package main

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

const discardClass = "DiscardSink"

//go:embed java/DiscardSink.java
var discardSource []byte

// buildDiscardSink compiles the Java sink that only discards, and returns its plugin.path.
func buildDiscardSink(ctx context.Context, bed *testbed.Bed) (string, error) {
	in, err := testbed.Install(ctx)
	if err != nil {
		return "", err
	}
	source := filepath.Join(bed.Dir(), discardClass+".java")
	pluginPath := filepath.Join(bed.Dir(), "plugins")
	classes := filepath.Join(pluginPath, "discard")
	services := filepath.Join(classes, "META-INF", "services")
	if err := errors.Join(
		os.WriteFile(source, discardSource, 0o644),
		os.MkdirAll(services, 0o755),
		os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte(discardClass), 0o644),
	); err != nil {
		return "", err
	}
	return pluginPath, in.CompileJava(ctx, classes, source)
}

// A discardCount is the file in which that sink counts its records.
type discardCount struct{ path string }

func newDiscardCount(bed *testbed.Bed) (discardCount, error) {
	path := filepath.Join(bed.Dir(), testbed.UniqueName("count"))
	return discardCount{path}, os.WriteFile(path, binary.BigEndian.AppendUint64(nil, 0), 0o644)
}

func openDiscardCount(_ context.Context, h heat) (destination, error) { return newDiscardCount(h.bed) }

func (d discardCount) connector() testbed.Properties {
	return testbed.Properties{"connector.class": discardClass, "count.file": d.path}
}

func (d discardCount) pollInterval() time.Duration { return 5 * time.Millisecond }

func (d discardCount) received(ctx context.Context) (int, error) { return d.stored(ctx) }

func (d discardCount) stored(context.Context) (int, error) {
	count, err := os.ReadFile(d.path)
	if err != nil {
		return 0, err
	}
	return int(binary.BigEndian.Uint64(count)), nil
}

func (d discardCount) close(context.Context) error { return os.Remove(d.path) }
