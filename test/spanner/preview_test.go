//go:build e2e

package spanner

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"

	"github.com/lockstep/lockstep/connect"
)

// preview returns each record's output or error, and the warnings. It fails the test on any call but a read-only query.
func (d *database) preview(t *testing.T, config props, records []connect.Record) (outputs []connect.Output, errs []error, warnings string) {
	d.proxy.setScreen(func(method string, request proto.Message) error {
		query, isQuery := request.(*spannerpb.ExecuteSqlRequest)
		if !strings.HasSuffix(method, "Session") && (!isQuery || query.GetTransaction().GetBegin() != nil || query.GetTransaction().GetId() != nil) {
			t.Errorf("the preview called %s", method)
			return errors.New("only queries are allowed")
		}
		return nil
	})
	defer d.proxy.screen.Store(nil)

	connector := plugin().New()
	must(t, connect.Configure(connector, d.config().With(config), connect.FileAccess{}).Err())
	var log strings.Builder
	p, err := connector.(connect.Previewer).OpenPreview(t.Context(), connect.SinkEnv{TaskEnv: connect.TaskEnv{
		Guarantee: connect.Guarantee(config["delivery.guarantee"]), Log: slog.New(slog.NewTextHandler(&log, nil)),
	}})
	must(t, err)
	defer p.Close(t.Context())
	for _, r := range records {
		r.Topic = "items"
		output, err := p.Output(t.Context(), &r)
		outputs, errs = append(outputs, output), append(errs, err)
	}
	return outputs, errs, log.String()
}

func TestPreviewShowsTheRowsThatAreThenStored(t *testing.T) {
	records := []connect.Record{
		record(`{"id":1}`, `{"NAME":"a","n":9007199254740993}`), record(`{"id":2}`, `{"NAME":"b","n":2,"fresh":true}`),
		record(`{"id":3}`, `{"n":"three"}`), record(`{"id":4}`, ""),
	}
	for name, test := range map[string]struct {
		ddl     []string
		config  props
		stored  []string
		warning string
	}{
		"a new table":   {nil, exactlyOnce.With(props{"auto.create": "true", "auto.evolve": "true"}), []string{"id, NAME, n", "id, NAME, n, fresh"}, "CREATE TABLE"},
		"a new column":  {[]string{itemsDDL}, props{"auto.evolve": "true"}, []string{"name, n, id", "name, n, id, fresh"}, "ADD COLUMN"},
		"a fixed table": {[]string{itemsDDL}, nil, []string{"name, n, id"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, test.ddl...)
			outputs, errs, warnings := db.preview(t, test.config, records)
			if want := (connect.Output{Target: "items", Action: "delete", ID: "[4]"}); outputs[3] != want || !strings.Contains(warnings, test.warning) {
				t.Errorf("got %v, want %v, and a warning of %q in %s", outputs[3], want, test.warning, warnings)
			}

			// A preview infers types as if each record were a batch.
			k := db.open(t, test.config)
			for i, record := range records {
				refused, err := k.write(t, record)
				if must(t, err); fmt.Sprint(errs[i]) != fmt.Sprint(refused[0]) {
					t.Errorf("record %d: the preview says %v, and the task %v", i, errs[i], refused[0])
				}
			}
			db.expect(t, "SELECT COUNT(*) FROM items", fmt.Sprintf("[[%d]]", len(test.stored)))
			for i, columns := range test.stored {
				var members []string
				values := db.query(t, fmt.Sprintf("SELECT %s FROM items WHERE id = %d", columns, i+1))[0]
				for j, column := range strings.Split(columns, ", ") {
					members = append(members, column+":"+values[j])
				}
				want := connect.Output{Target: "items", Action: "insert_or_update", ID: fmt.Sprintf("[%d]", i+1), Body: "{" + strings.Join(members, ",") + "}"}
				if outputs[i].Body = strings.ReplaceAll(outputs[i].Body, `"`, ""); outputs[i] != want {
					t.Errorf("the preview shows %v\n  and the table has %v", outputs[i], want)
				}
			}
		})
	}
}
