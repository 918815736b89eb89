//go:build e2e

package live

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
	"github.com/lockstep/lockstep/internal/testbed"
)

var (
	insertAll     = props{"useStorageWriteApi": "false"}
	defaultStream = props{"useStorageWriteApi": "true", "delivery.guarantee": "at_least_once"}
	buffered      = props{"delivery.guarantee": "exactly_once"}
	cdc           = props{"upsertEnabled": "true", "upsertMethod": "CDC", "topics": "keyed"}
	merge         = props{"upsertEnabled": "true", "kafkaKeyFieldName": "k"}
	load          = props{"enableBatchLoad": "t", "gcsBucketName": "staging", "delivery.guarantee": "exactly_once"}
)

type warehouse struct {
	*bqstandin.Server
	t *testing.T
}

// startWarehouse has the tables t and keyed in the dataset d, a row in t, and the bucket staging.
func startWarehouse(t *testing.T) warehouse {
	server, err := bqstandin.Start(bqstandin.Options{Project: "p", Datasets: []string{"d", "tmp"}, Buckets: []string{"staging"}})
	must(t, err)
	t.Cleanup(server.Close)
	api, schema := testbed.API{URL: server.Endpoint() + "/projects/p/datasets/d/tables"}, object{"fields": []props{{"name": "id", "type": "INTEGER"}}}
	must(t, api.Do(t.Context(), http.MethodPost, "", object{"tableReference": props{"tableId": "t"}, "schema": schema}, nil))
	must(t, api.Do(t.Context(), http.MethodPost, "", object{
		"tableReference": props{"tableId": "keyed"}, "schema": schema, "tableConstraints": object{"primaryKey": object{"columns": []string{"id"}}},
	}, nil))
	must(t, api.Do(t.Context(), http.MethodPost, "/t/insertAll", object{"rows": []object{{"json": object{"id": 7}}}}, nil))
	return warehouse{server, t}
}

func (w warehouse) sink(settings ...props) props {
	config := props{
		"connector.class": "BigQuerySink", "topics": "t", "project": "p", "defaultDataset": "d", "keySource": "NONE",
		"bigQueryEndpoint": w.Endpoint(), "bigQueryStorageEndpoint": w.StorageEndpoint(), "gcsEndpoint": w.GCSEndpoint(),
	}
	for _, more := range settings {
		config = config.With(more)
	}
	return config
}

func (w warehouse) state() string {
	objects, err := w.Objects("staging")
	must(w.t, err)
	state := []any{w.Tables("d"), w.Tables("tmp"), objects}
	for _, table := range []string{"t", "keyed"} {
		rows, err := w.Query(w.t.Context(), "SELECT id FROM d."+table)
		must(w.t, err)
		var meta map[string]any
		must(w.t, testbed.API{URL: w.Endpoint()}.Do(w.t.Context(), http.MethodGet, "/projects/p/datasets/d/tables/"+table, nil, &meta))
		state = append(state, rows, meta)
	}
	return fmt.Sprint(state)
}

func (w warehouse) check(cases map[string]liveCase, flags ...string) {
	w.t.Helper()
	unchangedBy(w.t, w.state, func() { checkLive(w.t, cases, flags...) })
}

// deny refuses the operations of one kind, for want of a permission.
func (w warehouse) deny(kind bqstandin.Kind, permission string) {
	w.Intercept(func(_ context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind != kind {
			return bqstandin.Proceed()
		}
		return bqstandin.Refuse(&bqstandin.Error{
			Status: http.StatusForbidden, Reason: "accessDenied", Code: codes.PermissionDenied, Message: "Permission " + permission + " denied",
		})
	})
}

const (
	removedTable = "passed The check's table .* is removed"
	modeUntried  = "untried BigQuery behaves as the strategy"
	newTable     = "untried Table p.d.new exists.*would create it"
)

func TestBigQueryInEachMode(t *testing.T) {
	w := startWarehouse(t)
	w.check(map[string]liveCase{
		"insertAll": expect(w.sink(insertAll), "passed insertAll takes a row", "passed .*updateData on table p.d.t", removedTable),
		"default":   expect(w.sink(defaultStream), "passed The Storage Write API", "passed The default stream takes a row"),
		"buffered":  expect(w.sink(buffered), "passed A buffered stream refuses", "passed Queries see the flushed rows once"),
		"cdc":       expect(w.sink(cdc), "passed A late change"),
		"merge":     expect(w.sink(merge), "passed Jobs run", "passed A MERGE sees"),
		"apart":     expect(w.sink(merge, props{"intermediateDataset": "tmp"}), "passed .*one location", "passed .*new tables in dataset tmp", "passed A MERGE"),
		"by day":    expect(w.sink(buffered, props{"bigQueryMessageTimePartitioning": "true", "topics": "new"}), newTable, "passed Jobs run", "passed A query sees"),
		"load":      expect(w.sink(load), "passed A load job reads", "passed The check's object .* is removed"),
		"mixed":     expect(w.sink(load, props{"delivery.guarantee": "at_least_once"}), "passed A load job reads", "passed insertAll"),
		"new table": expect(w.sink(props{"topics": "new"}), newTable, "passed .*new tables in dataset d"),
		"renamed": expect(w.sink(props{
			"topics": "db.t", "transforms": "r", "transforms.r.type": "org.apache.kafka.connect.transforms.RegexRouter",
			"transforms.r.regex": `db\.(.*)`, "transforms.r.replacement": "$1",
		}), "passed Table p.d.t exists"),
		"by time": expect(w.sink(props{"transforms": "r", "transforms.r.type": "org.apache.kafka.connect.transforms.TimestampRouter"}),
			"untried Topic t has its place", "passed Dataset p.d exists"),
	})
}

func TestBigQueryNamesWhatIsMissing(t *testing.T) {
	w := startWarehouse(t)
	w.check(map[string]liveCase{
		"dataset":      expect(w.sink(props{"defaultDataset": "absent"}), "failed Dataset p.absent.*Create it", modeUntried),
		"intermediate": expect(w.sink(merge, props{"intermediateDataset": "absent"}), "failed Dataset p.absent.*intermediateDataset"),
		"table":        expect(w.sink(props{"topics": "new", "autoCreateTables": "false"}), "failed Table p.d.new.*autoCreateTables=true"),
		"primary key":  expect(w.sink(cdc, props{"topics": "t"}), "failed Table p.d.t.*primary key"),
		"partitions":   expect(w.sink(props{"bigQueryMessageTimePartitioning": "true"}), "failed Table p.d.t.*day of ingestion"),
		"beside a load": expect(w.sink(load, props{"topics": "t,new", "bigQueryMessageTimePartitioning": "true"}),
			"passed The Storage Write API answers", "failed Table p.d.new can be written.*of its own"),
		"shared":     expect(w.sink(merge, props{"topics": "a,b", "topic2TableMap": "a:t,b:t"}), "failed Table p.d.t has one topic"),
		"bucket":     expect(w.sink(load, props{"gcsBucketName": "absent", "autoCreateBucket": "false"}), "failed Bucket absent.*Create it", modeUntried),
		"new bucket": expect(w.sink(load, props{"gcsBucketName": "absent"}), "untried Bucket absent", modeUntried),
	})
}

func TestBigQueryNamesPermissions(t *testing.T) {
	w := startWarehouse(t)
	w.AllowStreaming("d", false)
	const lacking, unwritten = "failed .*on table p.d.t: they lack bigquery.tables.updateData", "untried .*may not write to the check's table"
	w.check(map[string]liveCase{"insertAll": expect(w.sink(insertAll), lacking, unwritten), "buffered": expect(w.sink(buffered), lacking, unwritten)})
	w.AllowStreaming("d", true)

	w.deny(bqstandin.CreateTable, "bigquery.tables.create")
	w.check(map[string]liveCase{
		"needless": expect(w.sink(), "untried A table can be created", modeUntried),
		"needed":   expect(w.sink(props{"topics": "new"}), newTable, "failed .*Grant bigquery.tables.create", modeUntried),
		"merge":    expect(w.sink(merge), "failed .*for intermediate tables", modeUntried),
	})
	w.deny(bqstandin.InsertJob, "bigquery.jobs.create")
	w.check(map[string]liveCase{
		"needless": expect(w.sink(buffered), "untried Queries see"),
		"needed":   expect(w.sink(merge), "failed Jobs run.*Grant bigquery.jobs.create", modeUntried),
	})
	w.deny(bqstandin.GetDataset, "bigquery.datasets.get")
	w.check(map[string]liveCase{
		"needless": expect(w.sink(), "untried Dataset p.d", "passed Queries see"),
		"needed":   expect(w.sink(insertAll), "failed Dataset p.d.*Grant bigquery.datasets.get"),
	})
	w.deny(bqstandin.TestPermissions, "any")
	w.check(map[string]liveCase{"untold": expect(w.sink(), "untried The credentials have")})
	w.deny(bqstandin.DeleteObject, "storage.objects.delete")
	w.check(map[string]liveCase{"load": expect(w.sink(load), "failed .*Grant storage.objects.delete")})
}

func TestBigQueryThatDoublesARowFails(t *testing.T) {
	w := startWarehouse(t)
	w.Intercept(func(_ context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind == bqstandin.Append {
			return bqstandin.ApplyTwice()
		}
		return bqstandin.Proceed()
	})
	w.check(map[string]liveCase{"merge": expect(w.sink(merge), "failed A MERGE sees.*add up to 10")})
}

func TestACheckWhoseTimeIsUpStillRemovesItsTable(t *testing.T) {
	t.Parallel()
	w := startWarehouse(t)
	w.Intercept(func(ctx context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind == bqstandin.InsertAll {
			<-ctx.Done()
		}
		return bqstandin.Proceed()
	})
	w.check(map[string]liveCase{"hung": expect(w.sink(insertAll), removedTable, "untried All the rest: the time of 15s is up")}, "--timeout=15s")
}

func TestATableThatCannotBeRemovedExpires(t *testing.T) {
	w := startWarehouse(t)
	w.deny(bqstandin.DeleteTable, "bigquery.tables.delete")
	unchangedBy(t, w.state, func() {
		checkLive(t, map[string]liveCase{"kept": expect(w.sink(insertAll), "untried The check's table .*expires within an hour")})
		if tables := strings.Join(w.Tables("d"), " "); !strings.Contains(tables, "lockstep_check_") {
			t.Errorf("the tables are %s", tables)
		}
		w.Advance(61 * time.Minute)
	})
}
