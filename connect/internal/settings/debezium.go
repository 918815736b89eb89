package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect/properties"
)

const (
	debeziumFile  = "/kafka/config/connect-distributed.properties"
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
)

// debeziumVariables set their keys whatever the CONNECT_* variables say. A key without a value is removed.
var debeziumVariables = []struct{ name, key, fallback string }{
	{"BOOTSTRAP_SERVERS", "bootstrap.servers", ""},
	{"GROUP_ID", "group.id", "1"},
	{"CONFIG_STORAGE_TOPIC", "config.storage.topic", ""},
	{"OFFSET_STORAGE_TOPIC", "offset.storage.topic", ""},
	{"KEY_CONVERTER", "key.converter", jsonConverter},
	{"VALUE_CONVERTER", "value.converter", jsonConverter},
	{"ADVERTISED_HOST_NAME", "rest.advertised.host.name", ""},
	{"ADVERTISED_PORT", "rest.advertised.port", ""},
	{"OFFSET_FLUSH_INTERVAL_MS", "offset.flush.interval.ms", "60000"},
	{"OFFSET_FLUSH_TIMEOUT_MS", "offset.flush.timeout.ms", "5000"},
	{"SHUTDOWN_TIMEOUT", "task.shutdown.graceful.timeout.ms", "10000"},
}

// debezium follows docker-entrypoint.sh of Debezium 3.7's image.
func (e Environment) debezium() (Setup, error) {
	given, errGiven := FromEnvironment(e.Variables)
	props, errFile := e.debeziumFile()
	if err := errors.Join(errGiven, errFile); err != nil {
		return Setup{}, err
	}
	maps.Copy(props, given)
	s := Setup{Props: props, Log4j: map[string]string{}}

	derived := map[string]string{"BOOTSTRAP_SERVERS": e.linkedBrokers(), "ADVERTISED_HOST_NAME": cmp.Or(e.get("HOST_NAME"), ownAddress())}
	for _, v := range debeziumVariables {
		value := cmp.Or(e.get(v.name), derived[v.name], v.fallback)
		if other, found := given[v.key]; found && other != value {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: No effect as a CONNECT_* variable, as in Debezium's image: set %s.", v.key, v.name))
		}
		if props[v.key] = value; value == "" {
			delete(props, v.key)
		}
	}
	if topic := e.get("STATUS_STORAGE_TOPIC"); topic != "" {
		props["status.storage.topic"] = topic
	}
	if registry := e.get("APICURIO_REGISTRY"); registry != "" {
		for _, converter := range []string{"key.converter", "value.converter"} {
			props[converter] = "io.apicurio.registry.utils.converter.AvroConverter"
			props[converter+".apicurio.registry.url"] = registry
			props[converter+".apicurio.registry.auto.register"], props[converter+".apicurio.registry.find.latest"] = "true", "true"
		}
	}
	if folders := e.get("KAFKA_CONNECT_PLUGINS_DIR"); folders != "" {
		props["plugin.path"] = cmp.Or(given["plugin.path"], folders)
	}
	s.findPlugins(e, "/kafka/connect")
	s.takeDebeziumsLevels(e)

	// The script passes these on under keys that Kafka has ignored since 3.0.
	s.take("rest.port")
	s.take("rest.host.name")
	s.warnOf(e, "set CONNECT_LISTENERS.", "REST_PORT", "REST_HOST_NAME", "CONNECT_REST_PORT", "CONNECT_REST_HOST_NAME")
	s.warnOf(e, noJMX, "JMXPORT", "ENABLE_JOLOKIA")
	s.warnOf(e, "the image has none of Debezium's libraries.",
		"ENABLE_APICURIO_CONVERTERS", "ENABLE_DEBEZIUM_SCRIPTING", "ENABLE_DEBEZIUM_KC_REST_EXTENSION", "ENABLE_OTEL", "ENABLE_CHRONICLE_QUEUE")
	s.warnOf(e, noJVM, "HEAP_OPTS", "ENABLE_JFR")
	s.warnOfJVM(e)
	if e.get("ENABLE_JMX_EXPORTER") == "true" {
		props["metrics.listeners"] = cmp.Or(props["metrics.listeners"], "http://:9404")
	}

	if props["bootstrap.servers"] == "" {
		return s, errors.New("BOOTSTRAP_SERVERS must name Kafka's brokers. As in Debezium's image, CONNECT_BOOTSTRAP_SERVERS does not count beside CONFIG_STORAGE_TOPIC")
	}
	return s, nil
}

// debeziumFile returns the file that the variables change: a mounted one, or what counts of Kafka's own.
func (e Environment) debeziumFile() (map[string]string, error) {
	text, err := fs.ReadFile(e.Root, debeziumFile[1:])
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{
			"status.storage.topic":              "connect-status",
			"config.storage.replication.factor": "1", "offset.storage.replication.factor": "1", "status.storage.replication.factor": "1",
		}, nil
	} else if err != nil {
		return nil, err
	}
	props, err := properties.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", debeziumFile, err)
	}
	return props, nil
}

// linkedBrokers returns the addresses in the variables that `docker run --link` and Kubernetes set.
func (e Environment) linkedBrokers() string {
	var brokers []string
	for _, variable := range e.Variables {
		if name, value, _ := strings.Cut(variable, "="); strings.HasSuffix(name, "PORT_9092_TCP") {
			brokers = append(brokers, strings.TrimPrefix(value, "tcp://"))
		}
	}
	return strings.Join(slices.Compact(brokers), ",")
}

// ownAddress returns the container's IPv4 address, or nothing.
func ownAddress() string {
	addresses, _ := net.InterfaceAddrs() // Without one, the worker advertises the machine's name.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return ""
}

// takeDebeziumsLevels reads what the script writes into the file of Log4j 1.
func (s Setup) takeDebeziumsLevels(e Environment) {
	if root := cmp.Or(s.take("log4j.loggers"), e.get("LOG_LEVEL")); root != "" {
		s.Log4j["rootLogger"] = root
	}
	for key := range s.Props {
		if logger, found := strings.CutPrefix(key, "log4j.logger."); found {
			level, _, _ := strings.Cut(s.take(key), ",")
			s.setLevel(logger, level)
		}
	}
}
