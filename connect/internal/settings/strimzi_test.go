package settings

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/plugins/converter"
)

func TestStrimzisMetricsAreServedOnItsPort(t *testing.T) {
	plugins, err := catalog.New(converter.Plugins())
	if err != nil {
		t.Fatal(err)
	}
	const jmx, reporter = "org.apache.kafka.common.metrics.JmxReporter", "io.strimzi.kafka.metrics.prometheus.ClientMetricsReporter"
	for want, c := range map[string]struct {
		exporter bool
		given    map[string]string
	}{
		"[] strimzi 0":             {},
		"[{http :9404}] strimzi 0": {true, map[string]string{"metric.reporters": jmx, "consumer.metric.reporters": jmx}},
		// Only the user's own reporter gets a warning.
		"[{http :9404}] confluent 1": {true, map[string]string{"metric.reporters": "com.example.Reporter," + jmx, "metrics.names": "confluent"}},
		"[{http :9404}] strimzi-reporter 0": {false, map[string]string{
			"metric.reporters": reporter, "prometheus.metrics.reporter.listener.enable": "true",
			"prometheus.metrics.reporter.listener": "http://:9404", "admin.prometheus.metrics.reporter.allowlist": "kafka_.*",
		}},
	} {
		given := map[string]string{
			"bootstrap.servers": "127.0.0.1:9092", "group.id": "g", "key.converter": "StringConverter", "value.converter": "StringConverter",
			"config.storage.topic": "c", "offset.storage.topic": "o", "status.storage.topic": "s",
		}
		maps.Copy(given, c.given)
		w, warnings, err := Strimzi{Exporter: c.exporter}.Parse(given, plugins)
		if got := fmt.Sprintf("%v %s %d", w.REST.MetricsListeners, w.REST.MetricNames, len(warnings)); got != want || err != nil {
			t.Errorf("got %s with %q and %v, want %s", got, warnings, err, want)
		}
	}
}

func TestStrimzisFieldsWithoutEffectAreNamed(t *testing.T) {
	for variable, want := range (pairs{
		"KAFKA_HEAP_OPTS=-Xms128M":             "",
		"KAFKA_HEAP_OPTS=-Xms1g -Xmx1g":        "jvmOptions",
		"STRIMZI_JAVA_SYSTEM_PROPERTIES=-Da=b": "jvmOptions",
		"STRIMZI_JMX_ENABLED=true":             "jmxOptions",
		"STRIMZI_TRACING=opentelemetry":        "tracing",
		"KAFKA_OPTS=-javaagent:a.jar":          "KAFKA_OPTS",
	}) {
		warnings := Environment{Variables: []string{variable}}.StrimziWarnings()
		if got, _, _ := strings.Cut(strings.Join(warnings, ""), ":"); got != want {
			t.Errorf("%s gets %q", variable, warnings)
		}
	}
}
