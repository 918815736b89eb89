//go:build e2e

package sqlgen

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"
	"github.com/gofrs/flock"

	"github.com/lockstep/lockstep/internal/testbed"
)

const zetaSQLVersion = "0.1.5"

// A trial is a statement, the tables that it may use, and what the analyzer should say.
type trial struct {
	name      string
	statement Statement
	tables    []Table
	// complaint is empty if the statement must be accepted.
	complaint string
}

// The analyzer is slow to start, so all statements go to one process.
func TestZetaSQLJudgesEveryStatement(t *testing.T) {
	testbed.NeedFull(t, "compiling the analyzer takes minutes")
	trials := slices.Concat(
		everyStatement("plain", "orders", func(name string) string { return name }),
		everyStatement("reserved", "select", reservedWord),
		everyStatement("awkward", "a`; DROP TABLE b; -- \\", func(name string) string { return name + "` '\"\\\n@batch /* 注文 é" }),
		wrongStatements(),
	)
	for i, complaint := range analyze(t, trials) {
		trial := trials[i]
		t.Run(trial.name, func(t *testing.T) {
			if (complaint == "") != (trial.complaint == "") || !strings.Contains(complaint, trial.complaint) {
				t.Errorf("the analyzer says %q, want %q, about\n%s", complaint, trial.complaint, trial.statement.SQL)
			}
		})
	}
}

func reservedWord(name string) string {
	words := map[string]string{
		"key": "order", "id": "from", "at": "range", "day": "partition", "items": "rows", "address": "struct",
		"city": "null", "kafka": "qualify", "total": "select", "sku": "unnest", "zip": "end",
	}
	if word, ok := words[name]; ok {
		return word
	}
	return name
}

// orders returns a destination, and an intermediate table made before it gained
// fields at every level.
func orders(table string, rename func(string) string) (destination, intermediate Table) {
	field := func(name string, kind bigquery.FieldType) *bigquery.FieldSchema {
		return &bigquery.FieldSchema{Name: rename(name), Type: kind}
	}
	record := func(name string, members ...*bigquery.FieldSchema) *bigquery.FieldSchema {
		return &bigquery.FieldSchema{Name: rename(name), Type: bigquery.RecordFieldType, Schema: members}
	}
	repeated := func(field *bigquery.FieldSchema) *bigquery.FieldSchema {
		field.Repeated = true
		return field
	}
	unchanged := bigquery.Schema{
		field("id", "INTEGER"), field("at", "TIMESTAMP"), field("day", "DATE"), field("local", "DATETIME"), field("document", "JSON"),
		record("key", field("id", "INTEGER"), field("weight", "FLOAT"), repeated(field("path", "STRING")), record("tenant", field("id", "BYTES"))),
		record("kafka", &bigquery.FieldSchema{Name: "topic", Type: "STRING"}, &bigquery.FieldSchema{Name: "partition", Type: "INTEGER"},
			&bigquery.FieldSchema{Name: "offset", Type: "INTEGER"}, &bigquery.FieldSchema{Name: "insertTime", Type: "TIMESTAMP"}),
	}
	before := bigquery.Schema{
		record("address", field("city", "STRING")),
		repeated(record("items", field("sku", "STRING"), repeated(record("parts", field("sku", "STRING"))))),
	}
	after := bigquery.Schema{
		record("address", field("zip", "INTEGER"), field("city", "STRING")),
		repeated(record("items", field("sku", "STRING"), repeated(record("parts", field("sku", "STRING"), field("weight", "FLOAT"))))),
		field("total", "NUMERIC"),
		repeated(record("extras", field("gift", "BOOLEAN"), field("large", "BIGNUMERIC"), field("place", "GEOGRAPHY"), field("time", "TIME"))),
	}
	return Table{"example.com:my-project", "sales", table, slices.Concat(unchanged, after)},
		Table{"example.com:my-project", "staging", table + "_tmp", slices.Concat(unchanged, before, Bookkeeping())}
}

func everyStatement(group, table string, rename func(string) string) []trial {
	destination, intermediate := orders(table, rename)
	batch, key := Batch{intermediate, "b", true}, rename("key")
	now, mixed := time.Now(), Census{Rows: 2, Tombstones: 1}
	merge := func(m Merge) Statement {
		m.Batch, m.Destination, m.KeyColumn = batch, destination, key
		return m.Statement()
	}
	pruned := func(column string, value bigquery.Value) Statement {
		return merge(Merge{Upsert: true, PartitionColumn: rename(column), Census: Census{Span: &Span{value, value}}})
	}
	filtered := func(column string) Statement {
		return merge(Merge{Upsert: true, PartitionColumn: column, FilterRequired: true})
	}
	incomplete, truncated := Census{Incomplete: 1}, Census{Incomplete: 1, Tombstones: 1, Truncations: 1}
	gaps := func(m Merge) Statement {
		m.Batch, m.Destination, m.KeyColumn, m.Upsert = batch, destination, key, true
		statement, _ := m.Gaps()
		return statement
	}
	view := func(query string) Statement { return Statement{SQL: "CREATE VIEW v AS " + query} }

	var trials []trial
	for name, statement := range map[string]Statement{
		"census":                batch.Census(""),
		"census with a span":    batch.Census(rename("at")),
		"upsert":                merge(Merge{Upsert: true, Census: mixed}),
		"upsert by record day":  merge(Merge{Upsert: true, RecordDay: true}),
		"pruned by timestamp":   pruned("at", now),
		"pruned by date":        pruned("day", civil.DateOf(now)),
		"pruned by datetime":    pruned("local", civil.DateTimeOf(now)),
		"pruned by integer":     pruned("id", int64(1)),
		"filtered by ingestion": filtered(""),
		"filtered by date":      filtered(rename("day")),
		"filtered by datetime":  filtered(rename("local")),
		"filtered by integer":   filtered(rename("id")),
		"delete alone":          merge(Merge{Census: mixed}),
		"insert alone":          merge(Merge{}),
		"insert by record day":  merge(Merge{RecordDay: true}),
		"insert without a key":  Merge{Batch: batch, Destination: destination, RecordDay: true}.Statement(),
		"census of plain rows":  Batch{Intermediate: intermediate, ID: "b"}.Census(""),
		"unchanged columns":     merge(Merge{Upsert: true, Census: incomplete}),
		"truncation":            merge(Merge{Upsert: true, Census: truncated}),
		"truncation, filtered":  merge(Merge{Census: Census{Tombstones: 1, Truncations: 1}, FilterRequired: true}),
		"gaps":                  gaps(Merge{Census: incomplete, FilterRequired: true}),
		"gaps, pruned":          gaps(Merge{PartitionColumn: rename("at"), Census: Census{Incomplete: 1, Span: &Span{now, now}}}),
		"gaps after truncation": gaps(Merge{Census: truncated}),
		"clear":                 batch.Clear(Garbage{}),
		"clear to watermarks":   batch.ClearToWatermarks(Garbage{now, []string{"c"}}),
		"scan":                  Scan{Table: destination, Columns: destination.Schema}.Statement(),
		"scan by ingestion":     Scan{Table: destination, Columns: destination.Schema, FilterRequired: true}.Statement(),
		"scan by date":          Scan{Table: destination, Columns: destination.Schema[:1], PartitionColumn: rename("day"), FilterRequired: true}.Statement(),
		"nothing":               Nothing(),
		"real-time view":        view(RealTimeView(destination, intermediate, key)),
		"latest view":           view(LatestView(destination, key, rename("kafka"))),
	} {
		trials = append(trials, trial{name: group + "/" + name, statement: statement, tables: []Table{destination, intermediate}})
	}
	return trials
}

// wrongStatements shows that the judge can say no, and to the mistakes that the generators avoid.
func wrongStatements() []trial {
	destination, intermediate := orders("orders", reservedWord)
	right := Merge{Batch: Batch{Intermediate: intermediate, ID: "b"}, Destination: destination, KeyColumn: "order", Upsert: true}
	spoilt := func(old, replacement string) Statement {
		statement := right.Statement()
		statement.SQL = strings.ReplaceAll(statement.SQL, old, replacement)
		return statement
	}
	byPosition := right
	byPosition.Batch.Intermediate.Schema = slices.Concat(
		bigquery.Schema{Field(destination.Schema, "struct")}, intermediate.Schema)

	tables := []Table{destination, intermediate}
	return []trial{
		{"wrong/unquoted name", spoilt("`select`", "select"), tables, "Syntax error"},
		{"wrong/unknown column", spoilt(OffsetColumn, "missing"), tables, "Unrecognized name"},
		{"wrong/key grouped as it is", spoilt("TO_JSON_STRING", ""), tables, "Partitioning by"},
		{"wrong/struct assigned by position", byPosition.Statement(), tables, "STRUCT<"},
	}
}

// analyze returns the analyzer's complaint about each trial.
func analyze(t *testing.T, trials []trial) (complaints []string) {
	t.Helper()
	var cases []map[string]any
	for _, trial := range trials {
		var tables []map[string]any
		for _, table := range trial.tables {
			columns := slices.Concat(table.Schema, bigquery.Schema{{Name: ingestionTime, Type: "TIMESTAMP"}})
			tables = append(tables, map[string]any{"project": table.Project, "dataset": table.Dataset, "name": table.Name, "columns": fields(columns)})
		}
		var parameters bigquery.Schema
		for _, parameter := range trial.statement.Parameters {
			parameters = append(parameters, parameterField(t, parameter))
		}
		cases = append(cases, map[string]any{"sql": trial.statement.SQL, "tables": tables, "parameters": fields(parameters)})
	}
	input, err := json.Marshal(cases)
	if err != nil {
		t.Fatal(err)
	}
	output := run(t, input, installZetaSQL(t), filepath.Join("testdata", "analyze.py"))
	if err := json.Unmarshal(output, &complaints); err != nil || len(complaints) != len(trials) {
		t.Fatalf("want %d verdicts, got %s (%v)", len(trials), output, err)
	}
	return complaints
}

func fields(schema bigquery.Schema) []map[string]any {
	list := []map[string]any{}
	for _, field := range schema {
		entry := map[string]any{"name": field.Name, "type": field.Type}
		if field.Repeated {
			entry["mode"] = "REPEATED"
		}
		if field.Type == bigquery.RecordFieldType {
			entry["fields"] = fields(field.Schema)
		}
		list = append(list, entry)
	}
	return list
}

func parameterField(t *testing.T, parameter bigquery.QueryParameter) *bigquery.FieldSchema {
	t.Helper()
	field := &bigquery.FieldSchema{Name: parameter.Name}
	switch parameter.Value.(type) {
	case string:
		field.Type = bigquery.StringFieldType
	case []string:
		field.Type, field.Repeated = bigquery.StringFieldType, true
	case int64:
		field.Type = bigquery.IntegerFieldType
	case time.Time:
		field.Type = bigquery.TimestampFieldType
	case civil.Date:
		field.Type = bigquery.DateFieldType
	case civil.DateTime:
		field.Type = bigquery.DateTimeFieldType
	default:
		t.Fatalf("parameter %s is a %T", parameter.Name, parameter.Value)
	}
	return field
}

// installZetaSQL returns the Python of a cached environment that has the analyzer.
func installZetaSQL(t *testing.T) string {
	t.Helper()
	cache, err := testbed.InstallDir()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(cache, "zetasql-"+zetaSQLVersion)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(t.Context(), 100*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()

	python, marker := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "installed")
	if _, err := os.Stat(marker); err != nil {
		run(t, nil, "python3", "-m", "venv", "--clear", dir)
		run(t, nil, python, "-m", "pip", "install", "--quiet", "zetasql=="+zetaSQLVersion)
		if err := os.WriteFile(marker, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return python
}

func run(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return output
}
