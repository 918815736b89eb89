package testbed

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
)

// A Worker is a Lockstep or Java Connect process.
type Worker struct {
	*Connect
	*Process
}

// WorkerProperties returns the least configuration of a new Connect cluster on
// kafka, with string keys and schemaless JSON values. Workers started with the
// same properties form one cluster.
func WorkerProperties(kafka *Kafka) Properties {
	cluster := UniqueName("cluster")
	return Properties{
		"bootstrap.servers":                 kafka.Addr,
		"group.id":                          cluster,
		"config.storage.topic":              cluster + "-configs",
		"offset.storage.topic":              cluster + "-offsets",
		"status.storage.topic":              cluster + "-status",
		"config.storage.replication.factor": "1",
		"offset.storage.replication.factor": "1",
		"status.storage.replication.factor": "1",
		"key.converter":                     "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":                   "org.apache.kafka.connect.json.JsonConverter",
		"value.converter.schemas.enable":    "false",
	}
}

// SmallCluster is [WorkerProperties] for tests of clusters: few partitions, frequent
// commits, and heartbeats that soon bring word of a rebalance.
func SmallCluster(kafka *Kafka) Properties {
	return WorkerProperties(kafka).With(Properties{
		"offset.storage.partitions":      "3",
		"status.storage.partitions":      "2",
		"offset.flush.interval.ms":       "200",
		"heartbeat.interval.ms":          "200",
		"consumer.heartbeat.interval.ms": "200",
	})
}

// InternalTopics returns the config, offset and status topics that a worker's
// properties name.
func InternalTopics(config Properties) []string {
	return []string{config["config.storage.topic"], config["offset.storage.topic"], config["status.storage.topic"]}
}

// LockstepBinary returns the worker that [EnvWorker] names, or else builds one,
// once, as `make build` does.
func (b *Bed) LockstepBinary(ctx context.Context) (string, error) {
	return b.binary.get(func() (string, error) {
		if path := os.Getenv(EnvWorker); path != "" {
			return filepath.Abs(path)
		}
		path := filepath.Join(b.dir, "worker")
		return path, buildWorker(ctx, path, "github.com/lockstep/lockstep/cmd/worker")
	})
}

// buildWorker leaves out only the tables for debuggers, which are a large part of the time to link.
func buildWorker(ctx context.Context, path, mainPackage string) error {
	return runTool(ctx, "env", "CGO_ENABLED=0", "go", "build", "-tags", "grpcnotrace,netgo,osusergo", "-ldflags=-w", "-o", path, mainPackage)
}

// StartCustomLockstep is [Bed.StartLockstep] for another main package, with plugins of its own.
func (b *Bed) StartCustomLockstep(ctx context.Context, mainPackage string, config Properties) (*Worker, error) {
	binary := filepath.Join(b.dir, url.PathEscape(mainPackage))
	if err := buildWorker(ctx, binary, mainPackage); err != nil {
		return nil, err
	}
	return b.StartLockstepFrom(ctx, binary, config)
}

// StartLockstep runs `worker distributed` with config and a listener of its own.
func (b *Bed) StartLockstep(ctx context.Context, config Properties) (*Worker, error) {
	binary, err := b.LockstepBinary(ctx)
	if err != nil {
		return nil, err
	}
	return b.StartLockstepFrom(ctx, binary, config)
}

// StartLockstepFrom is [Bed.StartLockstep] for a binary of the caller's.
func (b *Bed) StartLockstepFrom(ctx context.Context, binary string, config Properties) (*Worker, error) {
	return b.startConfigured(ctx, "lockstep", []string{binary, "distributed"}, config)
}

// StartJavaConnect runs Apache Kafka's distributed worker with config and a
// listener of its own.
func (b *Bed) StartJavaConnect(ctx context.Context, config Properties, jvmFlags ...string) (*Worker, error) {
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	argv := in.JavaCommand(jvmFlags, "org.apache.kafka.connect.cli.ConnectDistributed")
	// The default also scans every class, which takes several times as long.
	return b.startConfigured(ctx, "java-connect", argv, Properties{"plugin.discovery": "service_load"}.With(config))
}

// StartQuickJavaConnect is [Bed.StartJavaConnect] with a JVM that starts sooner and runs slower.
func (b *Bed) StartQuickJavaConnect(ctx context.Context, config Properties) (*Worker, error) {
	return b.StartJavaConnect(ctx, config, quickJVM...)
}

// StartStandaloneLockstep runs `worker standalone` without connectors.
func (b *Bed) StartStandaloneLockstep(ctx context.Context, config Properties) (*Worker, error) {
	binary, err := b.LockstepBinary(ctx)
	if err != nil {
		return nil, err
	}
	return b.startConfigured(ctx, "lockstep", []string{binary, "standalone"}, config)
}

// StartStandaloneJava runs Apache Kafka's standalone worker without connectors.
func (b *Bed) StartStandaloneJava(ctx context.Context, config Properties) (*Worker, error) {
	in, err := Install(ctx)
	if err != nil {
		return nil, err
	}
	argv := in.JavaCommand(quickJVM, "org.apache.kafka.connect.cli.ConnectStandalone")
	return b.startConfigured(ctx, "java-connect", argv, Properties{"plugin.discovery": "service_load"}.With(config))
}

// An Invocation is any way to run the Lockstep binary as a server.
type Invocation struct {
	Args    []string
	Env     []string // KEY=VALUE, added to the caller's own
	WorkDir string   // the process's own folder, if empty
	Addr    string   // the HOST:PORT on which Args or Env make it listen
}

// StartInvocation runs the Lockstep binary in a way that [Bed.StartLockstep]
// does not, such as `worker dev`.
func (b *Bed) StartInvocation(ctx context.Context, invocation Invocation) (*Worker, error) {
	binary, err := b.LockstepBinary(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess("lockstep")
	if err != nil {
		return nil, err
	}
	p.argv = append([]string{binary}, invocation.Args...)
	p.env, p.workDir = invocation.Env, invocation.WorkDir
	return startWorker(ctx, p, invocation.Addr)
}

// startConfigured ends argv with a file that holds config and a listener.
func (b *Bed) startConfigured(ctx context.Context, name string, argv []string, config Properties) (*Worker, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p, err := b.newProcess(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.dir, "worker.properties")
	if err := config.With(Properties{"listeners": "http://" + addr}).writeFile(path); err != nil {
		return nil, err
	}
	p.argv = slices.Concat(argv, []string{path})
	return startWorker(ctx, p, addr)
}

func startWorker(ctx context.Context, p *Process, addr string) (*Worker, error) {
	connect := &Connect{API{URL: "http://" + addr}}
	p.ready = connect.Ready
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &Worker{connect, p}, nil
}
