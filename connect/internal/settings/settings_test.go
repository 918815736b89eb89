package settings

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/plugins/converter"
)

// The keys that Kafka's own connect-distributed.properties sets.
const stock = `bootstrap.servers=localhost:9092
# A comment.
group.id = connect-cluster
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=true
value.converter.schemas.enable=true

offset.storage.topic=connect-offsets
offset.storage.replication.factor=1
config.storage.topic=connect-configs
config.storage.replication.factor=1
status.storage.topic=connect-status
status.storage.replication.factor=1
offset.flush.interval.ms=10000
`

func load(t *testing.T, text string) map[string]string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "worker.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	props, err := FromFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return props
}

func parse(t *testing.T, text string) (*Worker, []string, error) {
	t.Helper()
	plugins, err := catalog.New(converter.Plugins())
	if err != nil {
		t.Fatal(err)
	}
	return Parse(load(t, text), plugins)
}

func TestTheStockFileNeedsNoChange(t *testing.T) {
	w, warnings, err := parse(t, stock)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	if !slices.Equal(w.REST.Listeners, []Listener{{"http", ":8083"}}) || w.Topics.Offsets.Partitions != 25 || w.CommitInterval.Seconds() != 10 {
		t.Errorf("got %+v", w)
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	text := stock + "note=é ${file:/a:b} one, \\\n  two\n"
	want := load(t, text)
	if want["note"] != "é ${file:/a:b} one, two" {
		t.Fatalf("got %q", want["note"])
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\uFEFF" + text, "UTF-16": utf16, "no last newline": strings.TrimSpace(text),
	} {
		if got := load(t, saved); !maps.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEveryKeyIsUsedOrReported(t *testing.T) {
	w, warnings, err := parse(t, stock+`plugin.path=/plugins
ssl.keystore.password=hunter2
consumer.max.poll.records=10
consumer.fetch.max.wait.ms=10
config.storage.min.insync.replicas=2
bootstrap.servers=PLAINTEXT://a:1, b:2
rest.port=9000`)
	if err != nil {
		t.Fatal(err)
	}
	var keys []string
	for _, warning := range warnings {
		key, _, _ := strings.Cut(warning, ":")
		keys = append(keys, key)
	}
	if !slices.Equal(keys, []string{"ssl.keystore.password", "plugin.path", "consumer.max.poll.records"}) || strings.Contains(strings.Join(warnings, ""), "hunter2") {
		t.Errorf("got %q", warnings)
	}
	if w.Topics.Config.Configs["min.insync.replicas"] != "2" || w.Defaults.Consumer["fetch.max.wait.ms"] != "10" ||
		!slices.Equal(w.Client.Bootstrap, []string{"a:1", "b:2"}) || w.REST.Listeners[0].Addr != ":9000" {
		t.Errorf("got %+v", w)
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	problems := []string{
		"security.protocol=TLS", "consumer.security.protocol=TLS", "listeners=ftp://:8443", "rest.extension.classes=Auth",
		"admin.listeners=8084", "exactly.once.source.support=yes", "connector.client.config.override.policy=Some",
		"status.storage.topic=connect-configs", "value.converter=Thrift", "key.converter.schemas.enable=maybe", "heartbeat.interval.ms=10000",
	}
	_, _, err := parse(t, stock+strings.Join(problems, "\n"))
	for _, problem := range problems {
		key, _, _ := strings.Cut(problem, "=")
		if err == nil || !strings.Contains(err.Error(), "configuration "+key+":") {
			t.Errorf("%s is not reported in: %v", key, err)
		}
	}
}
