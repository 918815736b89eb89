//go:build e2e

package packaging

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

const lines = "first\nsecond\n"

// A dialect gives a container a worker's config, and sets the root logger to WARN. It may change the host that the worker is to advertise.
type dialect func(t *testing.T, c *testbed.Container, config testbed.Properties)

// asInConfluents also has what Confluent's own Compose files set.
func asInConfluents(_ *testing.T, c *testbed.Container, config testbed.Properties) {
	c.Env = append(append(c.Env, config.Environ()...),
		"CLASSPATH=/usr/share/java/monitoring-interceptors/monitoring-interceptors-7.9.0.jar",
		"CONNECT_PRODUCER_INTERCEPTOR_CLASSES=io.confluent.monitoring.clients.interceptor.MonitoringProducerInterceptor",
		"CONNECT_CONSUMER_INTERCEPTOR_CLASSES=io.confluent.monitoring.clients.interceptor.MonitoringConsumerInterceptor",
		"CONNECT_INTERNAL_KEY_CONVERTER=org.apache.kafka.connect.json.JsonConverter",
		"CONNECT_PLUGIN_PATH=/usr/share/java,/usr/share/confluent-hub-components",
		"CONNECT_LOG4J_ROOT_LOGLEVEL=WARN",
		"CONNECT_LOG4J_LOGGERS=org.apache.zookeeper=ERROR,org.reflections=ERROR")
}

// asInDebeziums leaves the converters and the replication factors to the image.
func asInDebeziums(_ *testing.T, c *testbed.Container, config testbed.Properties) {
	c.Env = append(c.Env, "LOG_LEVEL=WARN", "ADVERTISED_HOST_NAME=127.0.0.1")
	for _, variable := range config.Environ() {
		switch plain := strings.TrimPrefix(variable, "CONNECT_"); {
		case strings.Contains(plain, "CONVERTER"), strings.Contains(plain, "REPLICATION"), strings.HasPrefix(plain, "REST_"):
		case strings.Contains(plain, "_TOPIC="), strings.HasPrefix(plain, "BOOTSTRAP_"), strings.HasPrefix(plain, "GROUP_"), strings.HasPrefix(plain, "OFFSET_FLUSH_"):
			c.Env = append(c.Env, plain)
		default:
			c.Env = append(c.Env, variable)
		}
	}
}

func asInStrimzis(t *testing.T, c *testbed.Container, config testbed.Properties) {
	mounted := config.With(testbed.Properties{"rest.advertised.host.name": "${strimzienv:ADVERTISED_HOSTNAME}"})
	mount(t, *c, "/opt/kafka/custom-config/kafka-connect.properties", mounted.Lines())
	mount(t, *c, "/opt/kafka/custom-config/log4j2.properties", "rootLogger.level=WARN\n")
	// The worker finds its name in the line that the kubelet writes.
	pod, err := os.Hostname()
	must(t, err)
	config["rest.advertised.host.name"] = "c-connect-0.c-connect.kafka.svc"
	mount(t, *c, "/etc/hosts", "127.0.0.1\t"+config["rest.advertised.host.name"]+".cluster.local\t"+pod+"\n")
	mount(t, *c, "/etc/nsswitch.conf", "hosts: files\n")
	// The variable is for the health check, which would otherwise ask the default port.
	c.Env = append(c.Env, "CONNECT_LISTENERS="+config["listeners"])
}

func TestImageRunsAPipelineInPlaceOfOtherImages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		dialect             dialect
		entrypoint, command []string
	}{
		"Confluent's variables":   {dialect: asInConfluents},
		"Confluent's entry point": {dialect: asInConfluents, entrypoint: []string{"/etc/confluent/docker/run"}},
		"Debezium's variables":    {dialect: asInDebeziums},
		"Debezium's entry point":  {asInDebeziums, []string{"/docker-entrypoint.sh"}, []string{"start"}},
		"Strimzi's command":       {dialect: asInStrimzis, command: []string{"/opt/kafka/kafka_connect_run.sh"}},
		"Strimzi's entry point":   {dialect: asInStrimzis, entrypoint: []string{"/opt/kafka/kafka_connect_run.sh"}},
	} {
		t.Run(name, func(t *testing.T) {
			built := workerImage(t)
			runImagePipeline(t, built, built.container(t, c.entrypoint, c.command), c.dialect)
		})
	}
}

func runImagePipeline(t *testing.T, built *image, c testbed.Container, speak dialect) {
	kafka, err := bed.Kafka(t.Context())
	must(t, err)
	addr, topic := testbed.MustFreeAddr(t), testbed.UniqueName("lines")
	host, _, _ := net.SplitHostPort(addr)
	config := testbed.SmallCluster(kafka).With(testbed.Properties{"listeners": "http://" + addr, "rest.advertised.host.name": host, "file.allowed.paths": "/data,/tmp"})
	kafka.DeleteAfter(t, append(testbed.InternalTopics(config), config["offset.storage.topic"]+"-history", topic)...)
	must(t, kafka.CreateTopic(t.Context(), topic, 1, nil))
	speak(t, &c, config)
	mount(t, c, "/tmp/in.txt", lines)

	check := withArgv(c, built.Config.Healthcheck.Test[1:]...)
	if output, _ := check.Run(t.Context()); !strings.Contains(string(output), addr) {
		t.Errorf("before the worker runs, the health check says %q", output)
	}
	worker := start(t, c, addr)
	_, err = check.Run(t.Context())
	must(t, err)

	for name, config := range map[string]testbed.Properties{
		topic + "-in":  {"connector.class": "FileStreamSourceConnector", "topic": topic, "file": "/tmp/in.txt"},
		topic + "-out": {"connector.class": "FileStreamSinkConnector", "topics": topic, "file": "out.txt"},
	} {
		must(t, worker.CreateConnector(t.Context(), testbed.Connector{Name: name, Config: config}))
	}
	output := awaitLines(t, worker, topic+"-out", c.Root+"/data/out.txt")
	if owner := output.Sys().(*syscall.Stat_t); owner.Uid != 65532 || owner.Gid != 65532 {
		t.Errorf("the worker writes as %d:%d", owner.Uid, owner.Gid)
	}
	status, err := worker.Status(t.Context(), topic+"-out")
	must(t, err)
	if id := status.Connector.WorkerID; !strings.HasPrefix(id, config["rest.advertised.host.name"]+":") {
		t.Errorf("the worker's ID is %s", id)
	}
	var root struct{ Level string }
	must(t, worker.Do(t.Context(), http.MethodGet, "/admin/loggers/root", nil, &root))
	if root.Level != "WARN" {
		t.Errorf("the root logger has the level %s", root.Level)
	}
	mustStopCleanly(t, worker)
}

// awaitLines returns the one of the files into which the sink has written the lines.
func awaitLines(t *testing.T, worker *testbed.Worker, sink string, files ...string) (written os.FileInfo) {
	t.Helper()
	eventually(t, func(ctx context.Context) (missing error) {
		if err := worker.Failed(ctx, sink); err != nil {
			return err
		}
		for _, file := range files {
			got, err := os.ReadFile(file)
			if string(got) == lines {
				written, err = os.Stat(file)
				return err
			}
			missing = errors.Join(missing, err, fmt.Errorf("%s has %q", file, got))
		}
		return missing
	})
	return written
}

func TestImageHasRootsAndLittleThatItsUserMayChange(t *testing.T) {
	t.Parallel()
	c := workerImage(t).container(t, nil, nil)
	roots, err := os.ReadFile(c.Root + "/etc/ssl/certs/ca-certificates.crt")
	must(t, err)
	if count := strings.Count(string(roots), "BEGIN CERTIFICATE"); count < 100 || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("the image has %d root certificates", count)
	}
	got := run(t, c.Root, "find", "tmp", "data", "etc", "opt", "worker", "!", "-type", "l", "(", "!", "-uid", "0", "-o", "-perm", "/022", ")", "-printf", "%p %m %U, ")
	if want := "tmp 1777 0, data 755 65532,"; got != want {
		t.Errorf("writable are %q, want %q", got, want)
	}
}

func TestImageIsBuiltForBothPlatforms(t *testing.T) {
	testbed.NeedFull(t, "compiles the worker again")
	dist := t.TempDir()
	run(t, checkout(t), "make", "image", "DIST="+dist, "VERSION=1.2.3")
	checkReleasedImage(t, filepath.Join(dist, "lockstep-image.tar"), "1.2.3")
}

func checkReleasedImage(t *testing.T, archive, version string) {
	images := unpack(t, archive)
	for _, architecture := range []string{"amd64", "arm64"} {
		built := images[architecture]
		if built == nil || built.Config.Labels["org.opencontainers.image.version"] != version {
			t.Fatalf("the image for %s is %+v", architecture, built)
		}
		checkBinary(t, built.root+"/worker", "linux-"+architecture)
	}
	own := images[runtime.GOARCH]
	mustReportVersion(t, own.root+"/worker", "Lockstep "+version+" (commit "+own.Config.Labels["org.opencontainers.image.revision"])
	runImagePipeline(t, own, own.container(t, nil, nil), asInConfluents)
}
