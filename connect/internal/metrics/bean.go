package metrics

import (
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// Names is a set of JMX exporter rules that dashboards are written for.
type Names string

const (
	// strimzi's rules grew from the exporter's own example, and give its numbers the same names.
	strimzi Names = "strimzi"
	// reporter is Strimzi's metrics reporter, which names all that it finds by one rule.
	reporter Names = "strimzi-reporter"
	// confluent's keep an MBean's whole type in the name.
	confluent Names = "confluent"
)

// Define implements [connect.Configurable].
func (n *Names) Define(def *connect.ConfigDef) {
	connect.Enum(def, n, "metrics.names", "Whose rules name Connect's metrics.", strimzi, reporter, confluent).Default(string(strimzi))
	def.NoEffect(connect.ConfigList, "metric.reporters", "there is no JMX; metrics are at /metrics.")
}

// bean is one of Java's MBeans.
type bean struct {
	*scrape
	labels
	prefix, help string
}

// bean takes the MBean's type, without "-metrics".
func (s *scrape) bean(kind string, l labels) bean {
	b := bean{scrape: s, labels: l, help: "Kafka Connect's " + kind + "-metrics."}
	switch {
	case s.names == strimzi:
		kind = strings.TrimPrefix(kind, "connect-")
	case s.names == confluent && kind == "connect-worker" && len(l.names) == 0:
		b.labels = l.with("connector", "aggregate")
		fallthrough
	default:
		kind += "-metrics"
	}
	b.prefix = "kafka_connect_" + snake(kind)
	return b
}

func (b bean) number(attribute string, value float64) {
	if b.scrape.names == reporter {
		attribute = strings.TrimSuffix(attribute, "-total") // It has only gauges, whose names may not end so.
	}
	b.send(b.prefix+"_"+snake(attribute), b.help, b.labels, value)
}

func (b bean) count(attribute string, value int64) { b.number(attribute, float64(value)) }

// text makes the value a label of the number 1.
func (b bean) text(attribute, value string) {
	name := b.prefix
	switch b.scrape.names {
	case strimzi:
		name += "_" + snake(attribute)
	case reporter:
		name += "_" + snake(attribute) + "_info"
	case confluent:
	}
	b.send(name, b.help, b.with(snake(attribute), value), 1)
}

func snake(name string) string { return strings.ReplaceAll(name, "-", "_") }
