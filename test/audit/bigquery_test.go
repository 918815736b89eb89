//go:build e2e

package audit

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
	"github.com/lockstep/lockstep/internal/testbed"
)

// startBigQuery returns the stand-in, and the config of a sink that writes to it.
func startBigQuery(t *testing.T) (*bqstandin.Server, props) {
	server, err := bqstandin.Start(bqstandin.Options{Project: "audited", Datasets: []string{"shop"}, Buckets: []string{"staging"}})
	must(t, err)
	t.Cleanup(server.Close)
	return server, withSchemas.With(props{
		"connector.class": "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector", "project": "audited", "defaultDataset": "shop", "keySource": "NONE",
		"bigQueryEndpoint": server.Endpoint(), "bigQueryStorageEndpoint": server.StorageEndpoint(), "gcsEndpoint": server.GCSEndpoint(),
		"decimalHandlingMode": "NUMERIC",
	})
}

func TestBigQuery(t *testing.T) {
	c := newCluster(t)
	server, base := startBigQuery(t)
	placed := props{"kafkaDataFieldName": "kafka"}
	mode := func(s sink, config props) func(*testing.T) {
		return func(t *testing.T) {
			p := c.newPipeline(t)
			if !s.replaces {
				p.configure(placed)
			}
			if p.configure(base, config); config["gcsBucketName"] != "" {
				p.Config["enableBatchLoad"] = p.Name
			}
			if config["upsertMethod"] != "CDC" {
				s.clone = func(t *testing.T, n int, as *kgo.Record) { cloneRow(t, server, p.Name, n, as) }
			}
			s.findsWhatIsPlanted(t, p)
		}
	}
	merging := exactlyOnce.With(props{"kafkaKeyFieldName": "k", "mergeIntervalMs": "100", "deleteEnabled": "true"})
	testbed.Together(t, map[string]func(*testing.T){
		"insertAll":       mode(sink{}, props{"useStorageWriteApi": "false"}),
		"default stream":  mode(sink{}, props{"useStorageWriteApi": "true", "delivery.guarantee": "at_least_once"}),
		"buffered stream": mode(sink{}, exactlyOnce.With(props{"stageIntervalMs": "100"})),
		"batch load":      mode(sink{}, exactlyOnce.With(props{"gcsBucketName": "staging", "batchLoadIntervalSec": "1", "batchLoadJobsPerDay": "1000000"})),
		"MERGE":           mode(sink{replaces: true, deletes: true}, merging.With(props{"upsertEnabled": "true"})),
		"delete only":     mode(sink{deletes: true}, merging),
		"CDC":             mode(sink{replaces: true, deletes: true}, props{"upsertEnabled": "true", "deleteEnabled": "true", "upsertMethod": "CDC"}),
		"by content": func(t *testing.T) {
			p := c.newPipeline(t)
			p.configure(base, props{"stageIntervalMs": "100"})
			p.countsByContent(t, func(n int) { cloneRow(t, server, p.Name, n, nil) })
		},
		"delete only, by content": func(t *testing.T) {
			p := c.newPipeline(t)
			p.configure(base, merging)
			p.send(t, order(1, 1), order(1, 1), order(1, 2), order(2, 3), cancellation(2))
			p.deliver(t)
			p.expect(t, counts{"judged": 5})
			cloneRow(t, server, p.Name, 1, nil)
			p.expect(t, counts{"judged": 5, "doubled": 1})
		},
		"a column that is yet to come": func(t *testing.T) {
			p := c.newPipeline(t)
			p.configure(base, props{"upsertEnabled": "true", "upsertMethod": "CDC"})
			p.send(t, order(1, 1), order(2, 2))
			p.deliver(t)
			p.stop(t)
			wider := order(1, 3)
			wider.Value = bytes.ReplaceAll(wider.Value, []byte(`"paid"`), []byte(`"settled"`))
			p.send(t, wider)
			p.expect(t, counts{"judged": 1, "overtaken": 1, "in_flight": 1})
		},
		"a table that may be stale": func(t *testing.T) {
			p := c.newPipeline(t)
			p.configure(base, props{"upsertEnabled": "true", "upsertMethod": "CDC", "cdcMaxStalenessMs": "3600000"})
			p.send(t, order(1, 1))
			p.deliver(t)
			var stdout bytes.Buffer
			command := auditCommand(t, "--config", writeProperties(t, p.config), p.Name)
			command.Stdout = &stdout
			log, err := command.StderrPipe()
			must(t, err)
			must(t, command.Start())
			var waits bool
			for lines := bufio.NewScanner(log); lines.Scan(); {
				if strings.Contains(lines.Text(), "max_staleness") {
					waits = true
					must(t, command.Process.Signal(os.Interrupt))
				}
			}
			if err := command.Wait(); !waits || err == nil || stdout.Len() > 0 {
				t.Errorf("an audit that should wait, and is then interrupted, ended with %v and %q", err, &stdout)
			}
		},
		"no table": func(t *testing.T) {
			p := c.newPipeline(t)
			p.configure(base, placed)
			p.send(t, order(1, 1), order(1, 2))
			p.lose(t)
			p.run(t, "--json", writeProperties(t, p.Config)).expect(t, counts{"judged": 2, "missing": 2})
			if tables := server.Tables("shop"); strings.Contains(fmt.Sprint(tables), p.Name) {
				t.Errorf("the audit has created its table: %v", tables)
			}
		},
	})
}

func cloneRow(t *testing.T, server *bqstandin.Server, table string, n int, as *kgo.Record) {
	t.Helper()
	rows, err := server.Query(t.Context(), fmt.Sprintf("SELECT * FROM shop.%s WHERE n = %d", table, n))
	must(t, err)
	row := rows[0]
	row["big"], row["amount"] = fmt.Sprint(row["big"]), "12.5" // As JSON has them, neither is what it was.
	if as != nil {
		row["kafka"].(map[string]any)["offset"] = as.Offset
	}
	var reply struct{ InsertErrors []any }
	path := "/projects/audited/datasets/shop/tables/" + table + "/insertAll"
	must(t, testbed.API{URL: server.Endpoint()}.Do(t.Context(), http.MethodPost, path, map[string]any{"rows": []any{map[string]any{"json": row}}}, &reply))
	if len(reply.InsertErrors) > 0 {
		t.Fatal(reply.InsertErrors)
	}
}
