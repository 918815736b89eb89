package values

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
	"github.com/lockstep/lockstep/plugins/bigquery"
	"github.com/lockstep/lockstep/plugins/file"
	"github.com/lockstep/lockstep/plugins/opensearch"
	"github.com/lockstep/lockstep/plugins/spanner"
)

var sinks = []struct {
	name string
	open func(*testing.T, []*topic) sink
}{
	{"file", openFile},
	{"OpenSearch", openSearch(nil)},
	{"OpenSearch upsert", openSearch(props{"index.write.method": "upsert"})},
	{"Spanner", openSpanner},
	{"BigQuery insertAll", openBigQuery(insertAll, columnIfSchemaless)},
	{"BigQuery Storage Write", openBigQuery(storageWrite, columnIfSchemaless)},
	{"BigQuery load", openBigQuery(load, columnIfSchemaless)},
	{"BigQuery inferred columns", openInferring},
	{"BigQuery STRING columns", openBigQuery(storageWrite, stringIfScalar)},
}

// openInferring leaves out the topics that have a schema, from which nothing is inferred.
func openInferring(t *testing.T, topics []*topic) sink {
	if !topics[0].schemaless {
		t.Skip("the records have a schema")
	}
	write := openBigQuery(func([]string) props { return props{"schemalessColumnTypes": "n:INTEGER"} }, func(*topic) string { return "" })(t, topics)
	return func(t *testing.T, from *topic, records []connect.Record) []outcome {
		if strings.Contains(from.kind.name, "map[") {
			return nil // Its RECORD has null for the keys of other records, and the judge tells a null from an absent key.
		}
		return write(t, from, records)
	}
}

func insertAll([]string) props    { return nil }
func storageWrite([]string) props { return props{"useStorageWriteApi": "true"} }

func load(topics []string) props {
	return props{"enableBatchLoad": strings.Join(topics, ","), "gcsBucketName": "staging"}
}

// These return the type of the subject's column in a table that is there already, or "" if the sink is to create it.

func columnIfSchemaless(from *topic) string {
	if from.schemaless {
		return from.kind.column
	}
	return ""
}

func stringIfScalar(from *topic) string {
	if from.kind.nested {
		return columnIfSchemaless(from)
	}
	return "STRING"
}

func newSink(t *testing.T, plugins []connect.Plugin, configs ...props) connect.SinkConnector {
	i := slices.IndexFunc(plugins, func(p connect.Plugin) bool {
		_, isSink := p.(connect.SinkPlugin)
		return isSink
	})
	return configured(t, plugins[i].(connect.SinkPlugin).New(), configs...)
}

func sinkEnv() connect.SinkEnv {
	return connect.SinkEnv{
		TaskEnv: connect.TaskEnv{Connector: "values", MaxTasks: 1, Guarantee: connect.AtLeastOnce, Log: slog.New(slog.DiscardHandler), Count: func(string, int64) {}},
		Group:   "values", HasDeadLetterQueue: true,
		DecidedTokens: func(context.Context) ([]connect.Token, error) { return nil, nil },
	}
}

// previewed returns a sink that reads the subject from what a task would write.
func previewed(t *testing.T, connector connect.SinkConnector, read func(body string) any) sink {
	preview, err := connector.(connect.Previewer).OpenPreview(t.Context(), sinkEnv())
	must(t, err)
	t.Cleanup(func() { _ = preview.Close(context.Background()) })
	return func(t *testing.T, _ *topic, records []connect.Record) (outcomes []outcome) {
		for i := range records {
			output, err := preview.Output(t.Context(), &records[i])
			outcomes = append(outcomes, outcome{read(output.Body), err})
		}
		return outcomes
	}
}

func subjectOfJSON(body string) any {
	if row, ok := parse(body).(map[string]any); ok {
		return row[subject]
	}
	return notJSON(body)
}

func openSearch(config props) func(*testing.T, []*topic) sink {
	return func(t *testing.T, _ []*topic) sink {
		// A preview makes no request.
		return previewed(t, newSink(t, opensearch.Plugins(), props{"connection.url": "http://127.0.0.1:1"}, config), subjectOfJSON)
	}
}

func openFile(t *testing.T, _ []*topic) sink {
	write := previewed(t, newSink(t, file.Plugins()), func(line string) any {
		// A struct leaves a null out, and a map spells it.
		if _, text, found := strings.Cut(line, subject+"="); found && (text != "null}" || strings.HasPrefix(line, "Struct")) {
			return strings.TrimSuffix(text, "}")
		}
		return nil
	})
	return func(t *testing.T, from *topic, records []connect.Record) []outcome {
		if from.kind.nested || from.kind.schema.Type == connect.TypeStruct {
			return nil // Java's text for these quotes nothing, so it cannot be taken apart.
		}
		return write(t, from, records)
	}
}

// emptyDatabase has no tables, so a preview designs them.
type emptyDatabase struct {
	spannerpb.UnimplementedSpannerServer
}

func (emptyDatabase) CreateSession(context.Context, *spannerpb.CreateSessionRequest) (*spannerpb.Session, error) {
	return &spannerpb.Session{Name: "session"}, nil
}

//nolint:revive // The generated interface spells it so.
func (emptyDatabase) ExecuteSql(context.Context, *spannerpb.ExecuteSqlRequest) (*spannerpb.ResultSet, error) {
	return new(spannerpb.ResultSet), nil
}

func openSpanner(t *testing.T, _ []*topic) sink {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	spannerpb.RegisterSpannerServer(server, emptyDatabase{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	write := previewed(t, newSink(t, spanner.Plugins(), props{
		"gcp.spanner.project.id": "p", "gcp.spanner.instance.id": "i", "gcp.spanner.database.id": "d",
		"gcp.spanner.endpoint": "http://" + listener.Addr().String(), "auto.create": "true",
	}), subjectOfJSON)
	return func(t *testing.T, from *topic, records []connect.Record) []outcome {
		// Without a schema, the first values decide a column's type, and a NUMERIC refuses later ones with more digits. So each is a first.
		for i := range records {
			if from.schemaless {
				records[i].Topic += fmt.Sprint("_", i)
			}
		}
		return write(t, from, records)
	}
}

// openBigQuery runs a task on the stand-in, which reads each form that rows take on the wire.
func openBigQuery(mode func(topics []string) props, existing func(*topic) string) func(*testing.T, []*topic) sink {
	return func(t *testing.T, topics []*topic) sink {
		server, err := bqstandin.Start(bqstandin.Options{Project: "p", Datasets: []string{"d"}, Buckets: []string{"staging"}})
		must(t, err)
		t.Cleanup(server.Close)
		var names []string
		for _, from := range topics {
			if names = append(names, from.name); existing(from) != "" {
				createTable(t, server, from.name, existing(from))
			}
		}
		task, err := newSink(t, bigquery.Plugins(), mode(names), props{
			"project": "p", "defaultDataset": "d", "keySource": "NONE",
			"bigQueryEndpoint": server.Endpoint(), "bigQueryStorageEndpoint": server.StorageEndpoint(), "gcsEndpoint": server.GCSEndpoint(),
		}).Open(t.Context(), sinkEnv())
		must(t, err)
		t.Cleanup(func() { _ = task.Close(context.Background()) })

		return func(t *testing.T, from *topic, records []connect.Record) []outcome {
			outcomes := store(t, task, records)
			if !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.refusal == nil }) {
				return outcomes
			}
			rows, err := server.Query(t.Context(), "SELECT * FROM d."+from.name)
			must(t, err)
			for i, record := range records {
				at := slices.IndexFunc(rows, func(row map[string]any) bool { return row["n"] == record.Origin.Offset })
				if (at < 0) != (outcomes[i].refusal != nil) {
					t.Fatalf("%s, record %d: its row is at %d, and its refusal %v", from.kind.name, record.Origin.Offset, at, outcomes[i].refusal)
				} else if at >= 0 {
					outcomes[i].stored = markEmptyArrays(rows[at][subject])
				}
			}
			return outcomes
		}
	}
}

func createTable(t *testing.T, server *bqstandin.Server, name, column string) {
	client, err := bq.NewClient(t.Context(), "p", option.WithEndpoint(server.Endpoint()), option.WithoutAuthentication())
	must(t, err)
	defer client.Close()
	must(t, client.Dataset("d").Table(name).Create(t.Context(), &bq.TableMetadata{Schema: bq.Schema{
		{Name: "n", Type: bq.IntegerFieldType}, {Name: "other", Type: bq.StringFieldType}, {Name: subject, Type: bq.FieldType(column)},
	}}))
}

// store writes records and makes them visible. The outcomes hold only the refusals.
func store(t *testing.T, task connect.SinkTask, records []connect.Record) []outcome {
	outcomes := make([]outcome, len(records))
	ranges := []connect.OffsetRange{{TopicPartition: records[0].Origin.TopicPartition, End: samplesPerKind}}
	err := task.Write(t.Context(), &connect.Batch{Records: slices.Clone(records), Ranges: ranges, HoldsLease: func() bool { return true }})
	refusals, partial := errors.AsType[connect.RecordErrors](err)
	if !partial {
		must(t, err)
	}
	for _, refusal := range refusals {
		outcomes[refusal.Index].refusal = refusal.Err
	}
	if staged, ok := task.(connect.TwoPhaseTask); ok {
		token, err := staged.Prepare(t.Context())
		if must(t, err); token != "" {
			must(t, staged.Publish(t.Context(), token))
		}
	}
	return outcomes
}

// markEmptyArrays is for BigQuery, whose tables have no null array.
func markEmptyArrays(stored any) any {
	switch stored := stored.(type) {
	case []any:
		if len(stored) == 0 {
			return nullOrEmpty{}
		}
		for i := range stored {
			stored[i] = markEmptyArrays(stored[i])
		}
	case map[string]any:
		for name := range stored {
			stored[name] = markEmptyArrays(stored[name])
		}
	}
	return stored
}
