package opensearch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
)

const anyURL = "http://127.0.0.1:9200"

func TestClassNames(t *testing.T) {
	var got []string
	for _, plugin := range Plugins() {
		sink := plugin.(connect.SinkPlugin)
		got = append(got, sink.Class, sink.TaskClass)
	}
	want := []string{
		"io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector", "io.aiven.kafka.connect.opensearch.OpenSearchSinkTask",
		"io.aiven.kafka.connect.opensearch.OpensearchSinkConnector", "io.aiven.kafka.connect.opensearch.OpensearchSinkTask",
		"io.confluent.connect.elasticsearch.ElasticsearchSinkConnector", "io.confluent.connect.elasticsearch.ElasticsearchSinkTask",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBatching(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		config props
		want   connect.Batching
	}{
		{nil, connect.Batching{MaxRecords: 2000, MaxBytes: 4 << 20, Concurrency: 5, Ordered: true, Linger: ms, RetryBackoff: 100 * ms}},
		{props{"key.ignore": "true"}, connect.Batching{MaxRecords: 2000, MaxBytes: 4 << 20, Concurrency: 5, Linger: ms, RetryBackoff: 100 * ms}},
		{
			props{"unavailable.value.placeholder": "", "batch.size": "100", "max.buffered.records": "250", "linger.ms": "20", "retry.backoff.ms": "0"},
			connect.Batching{MaxRecords: 100, MaxBytes: 4 << 20, Concurrency: 2, Linger: 20 * ms, RetryBackoff: ms},
		},
		{
			props{"max.buffered.records": "10", "behavior.on.null.values": "DELETE"},
			connect.Batching{MaxRecords: 10, MaxBytes: 4 << 20, Concurrency: 1, Ordered: true, Linger: ms, RetryBackoff: 100 * ms},
		},
		{
			props{"index.write.method": "upsert", "bulk.size.bytes": "-1"},
			connect.Batching{MaxRecords: 2000, MaxBytes: 64 << 20, Concurrency: 5, Ordered: true, Linger: ms, RetryBackoff: 100 * ms},
		},
	} {
		if got := openSink(t, anyURL, c.config).Batching(); got != c.want {
			t.Errorf("%v gives %+v, want %+v", c.config, got, c.want)
		}
	}
}

// parse reads settings of the form "key=value key=value".
func parse(settings string) props {
	config := make(props)
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		config[key] = value
	}
	return config
}

// The last setting of each is the one at fault, unless the phrase names another.
func TestRefusedSettings(t *testing.T) {
	const signed = "aws.service.signing.name=aoss aws.region=eu-west-1 "
	for settings, phrase := range map[string]string{
		"connection.url=": "", "connection.url=127.0.0.1:9200": "", "connection.url=ftp://127.0.0.1": "", "connection.url=http://": "",
		"connection.url=" + anyURL + ",nonsense": "", "connection.url=" + anyURL + "?pretty": "", "connection.url=http://me:hunter2@[": "",
		"batch.size=0": "", "max.buffered.records=0": "", "behavior.on.null.values=warn": "", "bulk.size.bytes=-2": "",

		"key.ignore=true index.write.method=upsert":                  "",
		"key.ignore=true external.version.header=v":                  "",
		"index.write.method=upsert external.version.header=v":        "",
		"index.write.method=upsert data.stream.enabled=true":         "",
		"behavior.on.null.values=delete data.stream.enabled=true":    "",
		signed + "data.stream.enabled=true":                          "",
		"data.stream.prefix=logs":                                    "",
		"data.stream.enabled=true data.stream.prefix=a*":             "",
		"data.stream.enabled=true routing.type=key":                  "",
		"behavior.on.null.values=delete routing.type=value":          "",
		"routing.type=value":                                         "configuration routing.type.record.value.path",
		"routing.type=value routing.type.record.value.path=customer": "",

		"existing.resource.type=index":                                                   "configuration " + keyResourceMapping,
		keyResourceMapping + "=a:b":                                                      "",
		"existing.resource.type=index " + keyResourceMapping + "=a":                      "",
		"existing.resource.type=index " + keyResourceMapping + "=a:b,a:c":                "twice",
		"existing.resource.type=index " + keyResourceMapping + "=a:b/_search":            "",
		"existing.resource.type=index " + keyResourceMapping + "=a:<logs-{now/d}>":       "server's clock",
		"proxy.host=http://proxy":                                                        "",
		"proxy.username=me proxy.password=hunter2":                                       "configuration proxy.host",
		"aws.access_key_id=me aws.secret_access_key=hunter2":                             "configuration aws.service.signing.name",
		"aws.service.signing.name=es":                                                    "configuration aws.region",
		signed + "aws.secret_access_key=hunter2":                                         "configuration aws.access_key_id",
		signed + "aws.sts.role.arn=arn:aws:iam::123456789012:role/r":                     "configuration aws.sts.role.session.name",
		signed + "connection.username=me":                                                "",
		signed + "connection.url=one.example,two.example":                                "",
		"delivery.strategy=reconcile":                                                    "key.ignore=true",
		"key.ignore=true behavior.on.null.values=delete delivery.strategy=batch_cleanup": "behavior.on.null.values=delete needs",
		"index.write.method=upsert delivery.strategy=query_dedup":                        "index.write.method=upsert needs",
		"key.ignore=true data.stream.enabled=true delivery.strategy=staging_alias":       "",
		"key.ignore=true key.ignore.id.strategy=none delivery.strategy=document_id":      "",
	} {
		if fields := strings.Fields(settings); phrase == "" {
			key, _, _ := strings.Cut(fields[len(fields)-1], "=")
			phrase = "configuration " + key + ":"
		}
		_, outcome := configure(anyURL, parse(settings))
		expectMention(t, outcome.Err(), phrase)
		if err := outcome.Err(); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret shows in %q", err)
		}
	}
}

func TestChoiceOfStrategy(t *testing.T) {
	const serverless = "aws.service.signing.name=aoss aws.region=eu-west-1 "
	for _, c := range []struct {
		settings string
		usual    strategy
		exact    strategy
		refusal  string
	}{
		{"", documentID.keyed().truncating(), documentID.keyed().truncating(), ""},
		{"key.ignore=true", documentID, documentID, ""},
		{"external.version.header=v", documentID, documentID, ""},
		{"data.stream.enabled=true", unguardedID, strategy{}, "key.ignore=true"},
		{"key.ignore.id.strategy=none", documentID.keyed().truncating(), documentID.keyed().truncating(), ""},
		{"key.ignore=true key.ignore.id.strategy=none", generatedID, reconciled, ""},
		{"topic.key.ignore=orders key.ignore.id.strategy=none", generatedID.keyed(), strategy{}, "key.ignore=true"},
		{"key.ignore=true data.stream.enabled=true", unguardedID, reconciled, ""},
		{"key.ignore=true data.stream.enabled=true delivery.strategy=document_id", unguardedID, strategy{}, "rollover"},
		{serverless, documentID.keyed(), documentID.keyed(), ""},
		{serverless + "key.ignore=true", documentID, reconciled, ""},
		{serverless + "key.ignore=true delivery.strategy=document_id", documentID, documentID, ""},
		{"index.write.method=upsert", unguardedID.keyed(), strategy{}, "upsert"},
		{"external.version.enabled=false", unguardedID.keyed(), strategy{}, "external.version.enabled"},
		{"key.ignore=true delivery.strategy=BATCH_CLEANUP", batchCleanup, batchCleanup, ""},
		{"key.ignore=true delivery.strategy=bulk_checkpoint", bulkCheckpoint, bulkCheckpoint, ""},
		{"key.ignore=true delivery.strategy=bulk_checkpoint delivery.checkpoint.lookup=false", blindCheckpoint, strategy{}, "lookup"},
		{"key.ignore=true delivery.strategy=query_dedup", queryDedup, strategy{}, "use reconcile"},
		{"key.ignore=true delivery.strategy=staging_alias", stagingAlias, stagingAlias, ""},
	} {
		connector, settings := configure(anyURL, parse(c.settings))
		if got, err := connector.Strategy(connect.AtLeastOnce); got != c.usual.Strategy || settings.Err() != nil {
			t.Errorf("%q gives %v: %v, %v", c.settings, got, err, settings.Err())
		}
		got, err := connector.Strategy(connect.ExactlyOnce)
		if got != c.exact.Strategy {
			t.Errorf("%q gives %v for exactly once: %v", c.settings, got, err)
		}
		if c.refusal != "" {
			expectMention(t, err, c.refusal)
		}
	}
}

func TestCopiedConfigIsAccepted(t *testing.T) {
	_, settings := configure(anyURL, props{
		"type.name": "kafka-connect", "max.retries": "10", "flush.timeout.ms": "20000",
		"index.write.method": "INSERT", "data.stream.enabled": "false",
	})
	var inert []string
	for _, setting := range settings {
		if setting.NoEffect {
			inert = append(inert, setting.Key.Name)
		}
	}
	if want := []string{"max.retries", "flush.timeout.ms", "type.name"}; settings.Err() != nil || !slices.Equal(inert, want) {
		t.Errorf("got error %v and no effect for %q, want none and %q", settings.Err(), inert, want)
	}
}
