package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// EnvAdvertisedHost is the variable in which Strimzi's config expects the pod's name in DNS.
const EnvAdvertisedHost = "ADVERTISED_HOSTNAME"

const (
	strimziMetricsListener = "http://:9404"
	reporterPrefix         = "prometheus.metrics.reporter."
)

// operatorsReporters are the classes that the operator adds to have metrics served.
var operatorsReporters = []string{"org.apache.kafka.common.metrics.JmxReporter", "io.strimzi.kafka.metrics.prometheus.ClientMetricsReporter"}

// Strimzi is what a pod of Strimzi's says beside its config file.
type Strimzi struct {
	// Host is the name by which other pods reach this one.
	Host string
	// Exporter is set if the operator has asked for the JMX exporter.
	Exporter bool
}

// Parse is [Parse] for the file that the operator writes.
func (s Strimzi) Parse(given map[string]string, plugins *catalog.Catalog) (*Worker, []string, error) {
	props := make(map[string]string)
	switch {
	case s.Exporter:
		props[keyMetricsListeners] = strimziMetricsListener
	case given[reporterPrefix+"listener.enable"] == "true":
		props[keyMetricsListeners], props["metrics.names"] = given[reporterPrefix+"listener"], "strimzi-reporter"
	}
	for key, value := range given {
		// What a provider gives is kept out of logs, and the worker's ID should not be.
		props[key] = strings.ReplaceAll(value, "${strimzienv:"+EnvAdvertisedHost+"}", s.Host)
	}
	maps.DeleteFunc(props, asksForMetrics)

	w, warnings, err := Parse(props, plugins)
	w.Cluster.UnderStrimzi = true
	return w, warnings, err
}

// StrimziWarnings names the resource's fields that reach a pod as variables, and have no effect.
func (e Environment) StrimziWarnings() (warnings []string) {
	if e.get("STRIMZI_JMX_ENABLED") == "true" {
		warnings = append(warnings, "jmxOptions: No effect: there is no JMX. Use metricsConfig.")
	}
	if e.get("STRIMZI_TRACING") != "" {
		warnings = append(warnings, "tracing: No effect: the worker sends no traces.")
	}
	// The operator sets -Xms by itself.
	if strings.Contains(e.get("KAFKA_HEAP_OPTS"), "-Xmx") || e.get("KAFKA_JVM_PERFORMANCE_OPTS") != "" || e.get("STRIMZI_JAVA_SYSTEM_PROPERTIES") != "" {
		warnings = append(warnings, "jvmOptions: No effect: "+noJVM)
	}
	return append(warnings, e.unreadFlags()...)
}

func asksForMetrics(key, value string) bool {
	isUsers := func(class string) bool { return !slices.Contains(operatorsReporters, class) }
	return strings.Contains(key, reporterPrefix) || strings.HasSuffix(key, "metric.reporters") && !slices.ContainsFunc(strings.Split(value, ","), isUsers)
}
