package spanner

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lockstep/lockstep/connect"
)

func TestAPreviewOnlyImaginesItsChangesToTables(t *testing.T) {
	s := startService(t, "other", "*id")
	var log strings.Builder
	env := connect.SinkEnv{TaskEnv: connect.TaskEnv{Log: slog.New(slog.NewTextHandler(&log, nil))}}
	p, err := s.connector(t, props{"auto.create": "true", "auto.evolve": "true", "pk.fields": "id"}).OpenPreview(t.Context(), env)
	must(t, err)
	defer p.Close(t.Context())

	for _, c := range []struct {
		record    fields
		want, ddl string
	}{
		{fields{"n": 7}, `field "id" is missing`, ""},
		{fields{"id": 1}, `items insert_or_update [1] {"id":1} <nil>`, "CREATE TABLE `items` (`id` INT64)"},
		{fields{"id": 2, "n": 7}, `items insert_or_update [2] {"id":2,"n":"7"} <nil>`, "ALTER TABLE `items` ADD COLUMN `n` NUMERIC"},
		{fields{"id": 3, "n": 8}, `items insert_or_update [3] {"id":3,"n":"8"} <nil>`, ""},
		{fields{"m": 9}, "nothing for column id", ""},
	} {
		log.Reset()
		output, err := p.Output(t.Context(), new(c.record.at(0)))
		if got := fmt.Sprintln(output.Target, output.Action, output.ID, output.Body, err); !strings.Contains(got, c.want) {
			t.Errorf("%v gives %s, want %s", c.record, got, c.want)
		}
		if got := log.String(); !strings.Contains(got, c.ddl) || c.ddl == "" && got != "" {
			t.Errorf("%v logs %q, want %q", c.record, got, c.ddl)
		}
	}
	s.expectCommits(t)
}

func TestAnAuditDoesNotTakeTheEncodersWord(t *testing.T) {
	opened, err := startService(t, "items", "*id", "n").connector(t, nil).Audit(t.Context(), connect.AuditEnv{})
	must(t, err)
	defer opened.Close(t.Context())
	a := opened.(*auditor)
	target, err := a.tables.forTopic(t.Context(), items.Topic)
	must(t, err)
	for _, c := range target.table.columns {
		c.convert = func(_ *connect.Schema, v connect.Value) (*structpb.Value, error) {
			return structpb.NewStringValue(fmt.Sprintf("%.0f", float64(v.Int()))), nil
		}
	}

	x, err := a.Expect(t.Context(), new(fields{"id": 1<<53 + 1, "n": 1<<53 + 3}.at(0)))
	if err != nil || x.Key != "(9007199254740993)" || x.Fields["n"] != "9007199254740995" {
		t.Errorf("got %+v, %v", x, err)
	}
}

func TestAnAuditNamesTheRowOfARecordThatLacksAColumn(t *testing.T) {
	a, err := startService(t, "items", "*id").connector(t, nil).Audit(t.Context(), connect.AuditEnv{})
	must(t, err)
	defer a.Close(t.Context())

	x, err := a.Expect(t.Context(), new(fields{"id": 1, "n": 7}.at(0)))
	must(t, err)
	if x.Place != "items" || x.Key != "(1)" || !strings.Contains(fmt.Sprint(x.Refusal), `no column for field "n"`) {
		t.Errorf("got %+v", x)
	}
}
