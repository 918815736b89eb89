package testbed

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// The versions that the testbed installs.
const (
	KafkaVersion      = "4.3.1"
	OpenSearchVersion = "3.5.0"
	JavaVersion       = "25"
	pythonVersion     = "3.13"
)

var (
	//go:embed kafka/pom.xml
	kafkaPOM string
	//go:embed kafka/log4j2.properties
	kafkaLogConfig string
)

// An Installation is the folder that holds the servers.
type Installation struct {
	Dir string
}

// Install fetches whatever is not yet in the cache folder: Kafka and Java
// Connect with Maven, and OpenSearch with micromamba. Processes may call it at
// the same time.
func Install(ctx context.Context) (Installation, error) {
	return install(ctx, Installation.components)
}

func install(ctx context.Context, components func(Installation) []component) (Installation, error) {
	dir, err := InstallDir()
	if err != nil {
		return Installation{}, err
	}
	lock := flock.New(filepath.Join(dir, "install.lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Installation{}, fmt.Errorf("lock %s: %w", dir, err)
	}
	defer lock.Close()

	in := Installation{Dir: dir}
	var pending []component
	var missingTools []error
	for _, c := range components(in) {
		if !c.installed() {
			pending = append(pending, c)
			missingTools = append(missingTools, c.checkTool())
		}
	}
	if err := errors.Join(missingTools...); err != nil {
		return Installation{}, err
	}
	for _, c := range pending {
		fmt.Fprintf(os.Stderr, "Installing %s in %s\n", c.name, c.dir)
		if err := c.install(ctx); err != nil {
			return Installation{}, fmt.Errorf("install %s: %w", c.name, err)
		}
	}
	return in, nil
}

// InstallDir creates and returns the cache folder.
func InstallDir() (string, error) {
	dir := os.Getenv(EnvInstallDir)
	if dir == "" {
		// Root runs OpenSearch as nobody, who cannot read root's home.
		cache := "/var/cache"
		if os.Geteuid() != 0 {
			var err error
			if cache, err = os.UserCacheDir(); err != nil {
				return "", fmt.Errorf("set %s: %w", EnvInstallDir, err)
			}
		}
		dir = filepath.Join(cache, "lockstep-testbed")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// JavaCommand returns the command line that runs one of Kafka's main classes.
// It uses the JDK that comes with OpenSearch, so that results do not depend on
// the machine's own.
func (in Installation) JavaCommand(jvmFlags []string, mainClass string, args ...string) []string {
	argv := []string{
		in.javaTool("java"),
		"-cp", in.kafkaClassPath(),
		"-Dlog4j2.configurationFile=" + filepath.Join(in.kafkaDir(), "log4j2.properties"),
	}
	return slices.Concat(argv, jvmFlags, []string{mainClass}, args)
}

// CompileJava compiles source files against Kafka's libraries into the folder classes.
func (in Installation) CompileJava(ctx context.Context, classes string, sources ...string) error {
	javac := []string{in.javaTool("javac"), "-cp", in.kafkaClassPath(), "-d", classes}
	for _, flag := range quickJVM {
		javac = append(javac, "-J"+flag)
	}
	return runTool(ctx, append(javac, sources...)...)
}

func (in Installation) kafkaDir() string { return filepath.Join(in.Dir, "kafka-"+kafkaVersion()) }

func (in Installation) kafkaClassPath() string { return filepath.Join(in.kafkaDir(), "libs", "*") }

func kafkaVersion() string { return cmp.Or(os.Getenv(EnvKafkaVersion), KafkaVersion) }

func (in Installation) condaDir() string {
	return filepath.Join(in.Dir, "opensearch-"+OpenSearchVersion)
}

func (in Installation) javaHome() string { return filepath.Join(in.condaDir(), "lib", "jvm") }

func (in Installation) javaTool(name string) string { return filepath.Join(in.javaHome(), "bin", name) }

func (in Installation) openSearchHome() string {
	return filepath.Join(in.condaDir(), "libexec", "opensearch")
}

func (in Installation) components() []component {
	kafka := mavenComponent("Apache Kafka "+kafkaVersion(), in.kafkaDir(), kafkaPOM, "-Dkafka.version="+kafkaVersion())
	kafka.files["log4j2.properties"] = kafkaLogConfig
	search := condaComponent("OpenSearch "+OpenSearchVersion, in.condaDir(), "opensearch="+OpenSearchVersion, "openjdk="+JavaVersion)
	// The package leaves this folder out, and the server does not start without it.
	search.emptyDirs = []string{filepath.Join(in.openSearchHome(), "plugins")}
	return []component{kafka, search}
}
