package settings

import "strings"

const (
	noJVM = "the worker is no JVM. Flags for the Java host go in java.host.options."
	noJMX = "there is no JMX; metrics are at /metrics."
)

// warnOfJVM names the variables that Kafka's own start script would read. It quotes no value, since flags hold passwords.
func (s *Setup) warnOfJVM(e Environment) {
	s.warnOf(e, noJVM, "KAFKA_HEAP_OPTS", "KAFKA_JVM_PERFORMANCE_OPTS")
	s.warnOf(e, noJMX, "KAFKA_JMX_PORT", "KAFKA_JMX_OPTS", "JMX_PORT")
	s.warnOf(e, "the worker does not log with Log4j.", "KAFKA_LOG4J_OPTS")
	s.warnOf(e, "Java plugins are loaded from plugin.path.", "CLASSPATH")
	s.Warnings = append(s.Warnings, e.unreadFlags()...)
}

// unreadFlags names the variables that have other flags than the one for the JAAS file.
func (e Environment) unreadFlags() (warnings []string) {
	for _, variable := range []string{"KAFKA_OPTS", "EXTRA_ARGS"} {
		if strings.TrimSpace(loginFileFlag.ReplaceAllString(e.get(variable), "")) != "" {
			warnings = append(warnings, variable+": No effect, apart from -D"+keyLoginFile+": "+noJVM)
		}
	}
	return warnings
}
