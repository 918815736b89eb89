// Package testbed runs the real servers that Lockstep is tested and measured
// against: Apache Kafka, Java Connect, OpenSearch, Elasticsearch, PostgreSQL, Debezium, Vault,
// Kubernetes' API server, an independent BigQuery emulator, Google's Spanner and Pub/Sub emulators,
// and the worker itself.
//
// Everything listens on loopback and is installed on first use. The clients
// here share no code with the worker, so that they can judge it.
package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// Environment variables that the testbed reads.
const (
	// EnvKafka is the HOST:PORT of a running broker, used in place of a new one.
	EnvKafka = "LOCKSTEP_KAFKA"
	// EnvOpenSearch is the URL of a running OpenSearch, used in place of a new one.
	EnvOpenSearch = "LOCKSTEP_OPENSEARCH"
	// EnvWorker is the path of a worker binary, used in place of building one.
	EnvWorker = "LOCKSTEP_WORKER"
	// EnvInstallDir is the folder that caches the installed servers.
	EnvInstallDir = "LOCKSTEP_TESTBED_DIR"
	// EnvKafkaVersion is the version of the broker and of Java Connect, in place of [KafkaVersion].
	EnvKafkaVersion = "LOCKSTEP_KAFKA_VERSION"
)

// BuildTags are the Makefile's for tests. A test that builds a program with them finds its libraries compiled.
const BuildTags = "grpcnotrace,netgo,osusergo,disable_grpc_modules"

// Full reports whether LOCKSTEP_FULL asks for the records, faults and judges that do not fit CI.
func Full() bool { return os.Getenv("LOCKSTEP_FULL") == "1" }

// NeedFull skips a test unless [Full] is true. Why says what it costs.
func NeedFull(t *testing.T, why string) {
	t.Helper()
	if !Full() {
		t.Skip(why + "; set LOCKSTEP_FULL=1")
	}
}

// quickJVM suits a short life on few cores, half of which would go to verifying and optimizing classes.
var quickJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}

// A Bed owns a scratch folder and every process started through it.
// It is safe for concurrent use.
type Bed struct {
	// ServerJVM holds flags for Kafka and OpenSearch. A benchmark clears it.
	ServerJVM []string

	dir string

	kafka         lazy[*Kafka]
	openSearch    lazy[*OpenSearch]
	elasticsearch lazy[*Elasticsearch]
	binary        lazy[string]

	mu        sync.Mutex
	processes []*Process
}

// New returns an empty bed.
func New() (*Bed, error) {
	dir, err := os.MkdirTemp("", "lockstep-testbed-")
	if err != nil {
		return nil, err
	}
	// OpenSearch may run as another user, who has to reach its own subfolder.
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, err
	}
	return &Bed{ServerJVM: quickJVM, dir: dir}, nil
}

// Dir is the scratch folder. It holds one subfolder per process, with its
// configuration, data and log.
func (b *Bed) Dir() string { return b.dir }

// Stop kills every process and leaves the scratch folder for inspection.
func (b *Bed) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.processes {
		p.Kill()
	}
}

// Close kills every process and removes the scratch folder.
func (b *Bed) Close() error {
	b.Stop()
	return os.RemoveAll(b.dir)
}

// Kafka returns the broker that the bed's users share: the one that [EnvKafka]
// names, or else one started on first use. To harm a broker, use [Bed.StartKafka].
func (b *Bed) Kafka(ctx context.Context) (*Kafka, error) {
	return b.kafka.get(func() (*Kafka, error) {
		if addr := os.Getenv(EnvKafka); addr != "" {
			kafka := &Kafka{Addr: addr}
			return kafka, checkGiven(ctx, EnvKafka, kafka.Ready)
		}
		server, err := b.StartKafka(ctx, AnyPort)
		if err != nil {
			return nil, err
		}
		return server.Kafka, nil
	})
}

// OpenSearch returns the node that the bed's users share: the one that
// [EnvOpenSearch] names, or else one started on first use. To harm a node, use
// [Bed.StartOpenSearch].
func (b *Bed) OpenSearch(ctx context.Context) (*OpenSearch, error) {
	return b.openSearch.get(func() (*OpenSearch, error) {
		if url := os.Getenv(EnvOpenSearch); url != "" {
			if !strings.Contains(url, "://") {
				url = "http://" + url
			}
			search := &OpenSearch{API{URL: strings.TrimSuffix(url, "/")}}
			return search, checkGiven(ctx, EnvOpenSearch, search.Ready)
		}
		server, err := b.StartOpenSearch(ctx, AnyPort)
		if err != nil {
			return nil, err
		}
		return server.OpenSearch, nil
	})
}

// UniqueName returns a name for a topic, index, group or connector that no
// other user of a shared server has.
func UniqueName(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}

func checkGiven(ctx context.Context, variable string, ready func(context.Context) error) error {
	if err := ready(ctx); err != nil {
		return fmt.Errorf("%s=%s does not answer: %w", variable, os.Getenv(variable), err)
	}
	return nil
}

// newProcess returns a process with a folder of its own, and no command yet.
func (b *Bed) newProcess(name string) (*Process, error) {
	dir, err := os.MkdirTemp(b.dir, name+"-")
	if err != nil {
		return nil, err
	}
	p := &Process{name: name, dir: dir}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.processes = append(b.processes, p)
	return p, nil
}

// lazy holds the outcome of an expensive step. A caller that gave up does not
// spoil it for the next one.
type lazy[T any] struct {
	mu    sync.Mutex
	done  bool
	value T
	err   error
}

func (l *lazy[T]) get(compute func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.done {
		l.value, l.err = compute()
		l.done = !errors.Is(l.err, context.Canceled)
	}
	return l.value, l.err
}
