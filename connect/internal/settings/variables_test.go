package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

type pairs = map[string]string

var (
	confluentsLeast = strings.Fields(`CONNECT_BOOTSTRAP_SERVERS=kafka:9092 CONNECT_GROUP_ID=1 CONNECT_CONFIG_STORAGE_TOPIC=c CONNECT_OFFSET_STORAGE_TOPIC=o
		CONNECT_STATUS_STORAGE_TOPIC=connect-status CONNECT_KEY_CONVERTER=` + jsonConverter + ` CONNECT_VALUE_CONVERTER=` + jsonConverter)
	debeziumsLeast = strings.Fields("BOOTSTRAP_SERVERS=kafka:9092 CONFIG_STORAGE_TOPIC=c OFFSET_STORAGE_TOPIC=o")
)

func read(t *testing.T, image Image, files fstest.MapFS, least []string, more ...string) Setup {
	t.Helper()
	s, err := Environment{slices.Concat(least, more), files}.Read(image)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// mustHave takes an empty value for a key that is to be missing.
func mustHave(t *testing.T, got, want pairs) {
	t.Helper()
	for key, value := range want {
		if actual, found := got[key]; actual != value || found && value == "" {
			t.Errorf("%s is %q, want %q", key, actual, value)
		}
	}
}

func TestVariablesAreSpelledAsInConfluentsImage(t *testing.T) {
	got, err := FromEnvironment([]string{"PATH=/bin", "CONNECT_GROUP_ID=a=b", "CONNECT_A__B___C_D=x"})
	if want := (pairs{"group.id": "a=b", "a_b-c.d": "x"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestValuesAreReadAsInAPropertiesFile(t *testing.T) {
	for given, want := range map[string]string{
		"Module required \\\n  username=\\\"a\\\" \\\r\n  password=\"b\";\n": `Module required username="a" password="b";`,
		`a\\.b\u00e9`:              `a\.bé`,
		"BEGIN\n# x\n\n y=\\\\\nz": "BEGIN\n# x\n\n y=\\\nz",
		"=:#é ${env:X} ":           "=:#é ${env:X} ",
		"":                         "",
	} {
		if got, err := FromEnvironment([]string{"CONNECT_KEY=" + given}); err != nil || !maps.Equal(got, pairs{"key": want}) {
			t.Errorf("%q gives %q, %v", given, got, err)
		}
	}
	for _, bad := range []string{`hunter\u2`, "hunter\xe9"} {
		_, err := FromEnvironment([]string{"CONNECT_PASSWORD=" + bad})
		if text := fmt.Sprint(err); !strings.Contains(text, "CONNECT_PASSWORD") || strings.Contains(text, "hunter") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}

func TestConfluentsLevelsAndPluginFolders(t *testing.T) {
	files := fstest.MapFS{"usr/share/java/a.jar": {}}
	s := read(t, AnyImage, files, confluentsLeast, "CONNECT_LOG4J_ROOT_LOGLEVEL=WARN", "CONNECT_LOG4J_LOGGERS=a.b=DEBUG,oops")
	mustHave(t, s.Props, pairs{"plugin.path": "", "log4j.loggers": "", "log4j.root.loglevel": "", "offset.storage.replication.factor": ""})
	mustHave(t, s.Log4j, pairs{"rootLogger": "WARN", "logger.a.b.name": "a.b", "logger.a.b.level": "DEBUG"})
	if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], "oops") {
		t.Errorf("got %q", s.Warnings)
	}

	files["etc/confluent/docker/run"] = &fstest.MapFile{}
	mustHave(t, read(t, AnyImage, files, confluentsLeast).Props, pairs{"plugin.path": "/usr/share/java"})
	mustHave(t, read(t, AnyImage, files, confluentsLeast, "CONNECT_PLUGIN_PATH=/own").Props, pairs{"plugin.path": "/own"})
}

func TestDebeziumsDefaults(t *testing.T) {
	s := read(t, AnyImage, fstest.MapFS{"kafka/connect/a.jar": {}}, debeziumsLeast, "HOST_NAME=connect")
	want := pairs{
		"bootstrap.servers": "kafka:9092", "group.id": "1", "key.converter": jsonConverter, "value.converter": jsonConverter,
		"config.storage.topic": "c", "offset.storage.topic": "o", "status.storage.topic": "connect-status",
		"config.storage.replication.factor": "1", "offset.storage.replication.factor": "1", "status.storage.replication.factor": "1",
		"offset.flush.interval.ms": "60000", "offset.flush.timeout.ms": "5000", "task.shutdown.graceful.timeout.ms": "10000",
		"rest.advertised.host.name": "connect", "plugin.path": "/kafka/connect",
	}
	if !maps.Equal(s.Props, want) || len(s.Warnings) > 0 {
		t.Errorf("got %q, %q", s.Props, s.Warnings)
	}
}

func TestDebeziumsVariablesOutrankConnectsAndThoseItsFile(t *testing.T) {
	files := fstest.MapFS{debeziumFile[1:]: {Data: []byte("group.id=file\nclient.id=file\nconnect.protocol=eager\nstatus.storage.topic=file")}}
	s := read(t, AnyImage, files, debeziumsLeast[1:], "KAFKA_PORT_9092_TCP=tcp://linked:9092", "GROUP_ID=own", "CONNECT_GROUP_ID=other",
		"CONNECT_KEY_CONVERTER=Other", "CONNECT_CLIENT_ID=connect", "REST_PORT=9000", "ENABLE_OTEL=false", "ENABLE_JMX_EXPORTER=true",
		"LOG_LEVEL=WARN", "CONNECT_LOG4J_LOGGER_IO_DEBEZIUM=DEBUG, stdout")
	mustHave(t, s.Props, pairs{
		"bootstrap.servers": "linked:9092", "group.id": "own", "key.converter": jsonConverter, "client.id": "connect", "connect.protocol": "eager",
		"status.storage.topic": "file", "rest.port": "", "metrics.listeners": "http://:9404", "log4j.logger.io.debezium": "",
	})
	mustHave(t, s.Log4j, pairs{"rootLogger": "WARN", "logger.io.debezium.level": "DEBUG"})
	var subjects []string
	for _, warning := range s.Warnings {
		subjects = append(subjects, strings.Split(warning, ":")[0])
	}
	if !slices.Equal(subjects, []string{"group.id", "key.converter", "REST_PORT"}) {
		t.Errorf("got %q", s.Warnings)
	}
	mustHave(t, read(t, AnyImage, nil, debeziumsLeast, "APICURIO_REGISTRY=http://registry").Props,
		pairs{"value.converter": "io.apicurio.registry.utils.converter.AvroConverter", "key.converter.apicurio.registry.url": "http://registry"})
}

func TestDebeziumsPluginFolder(t *testing.T) {
	const moved = "KAFKA_CONNECT_PLUGINS_DIR=/kafka/connect,/own"
	files := fstest.MapFS{"kafka/connect/a.jar": {}}
	mustHave(t, read(t, AnyImage, files, debeziumsLeast, moved).Props, pairs{"plugin.path": "/kafka/connect,/own"})
	mustHave(t, read(t, AnyImage, files, debeziumsLeast, moved, "CONNECT_PLUGIN_PATH=/other").Props, pairs{"plugin.path": "/other"})
}

func TestVariablesForAJVMAreNamedAndNotQuoted(t *testing.T) {
	const login = "KAFKA_OPTS=-Djava.security.auth.login.config=/jaas.conf"
	for _, least := range [][]string{confluentsLeast, debeziumsLeast} {
		if got := read(t, AnyImage, nil, least, login).Warnings; len(got) > 0 {
			t.Errorf("the JAAS file is read, but gets %q", got)
		}
		for _, variable := range []string{login + " -Djavax.net.ssl.keyStorePassword=hunter2", "EXTRA_ARGS=-Dx=hunter2", "KAFKA_HEAP_OPTS=-Xmx1g", "CLASSPATH=/a.jar"} {
			name, _, _ := strings.Cut(variable, "=")
			if got := read(t, AnyImage, nil, least, variable).Warnings; len(got) != 1 || !strings.HasPrefix(got[0], name+": No effect") || strings.Contains(got[0], "hunter2") {
				t.Errorf("%s gets %q", variable, got)
			}
		}
	}
}

func TestVariablesThatSuitBothImages(t *testing.T) {
	// Another program's variables, in a file that all services share.
	mustHave(t, read(t, AnyImage, nil, confluentsLeast, "BOOTSTRAP_SERVERS=other:9092", "GROUP_ID=app").Props, pairs{"bootstrap.servers": "kafka:9092", "group.id": "1"})

	both := slices.Concat(confluentsLeast, debeziumsLeast)
	mustHave(t, read(t, AnyImage, nil, both).Props, pairs{"group.id": "1"})

	both = append(both, "GROUP_ID=2")
	if _, err := (Environment{both, fstest.MapFS{}}).Read(AnyImage); !strings.Contains(fmt.Sprint(err), "differ in group.id") {
		t.Errorf("got %v", err)
	}
	mustHave(t, read(t, Confluent, nil, both).Props, pairs{"group.id": "1"})
	mustHave(t, read(t, Debezium, nil, both).Props, pairs{"group.id": "2"})
}

func TestTheWorkersOwnURL(t *testing.T) {
	for want, props := range map[string]pairs{
		"http://127.0.0.1:8083":  nil,
		"http://127.0.0.1:28082": {"rest.port": "28082"},
		"http://127.0.0.1:1":     {"rest.port": "2", "listeners": "http://0.0.0.0:1 ,http://:3"},
		"http://connect:1":       {"listeners": "http://connect:1"},
		"https://connect:1":      {"listeners": "https://:1", "rest.advertised.host.name": "connect"},
	} {
		if got := (Setup{Props: props}).URL(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
