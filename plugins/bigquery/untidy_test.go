package bigquery

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
)

// envJSONLines names a file with a JSON object on each line, for [TestUntidyJSONReadsBackEqual] to use in place of its own.
const envJSONLines = "LOCKSTEP_JSON_LINES"

func TestUntidyJSONReadsBackEqual(t *testing.T) {
	const tasks, batchSize = 3, 40
	lines, config := untidyEvents(600), exactlyOnce.with(props{"kafkaDataFieldName": "kafka"})
	if path := os.Getenv(envJSONLines); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	s := startService(t)
	batches := slices.Collect(slices.Chunk(plainRecords(0, lines...), batchSize))
	var writing sync.WaitGroup
	for task := range tasks {
		sink := s.open(config.with(overflowing))
		writing.Go(func() {
			for i := task; i < len(batches); i += tasks {
				if err := sink.deliverAlone(batches[i]); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()

	rows, overflowed := s.readBack("SELECT * FROM d.t ORDER BY kafka.`offset`"), 0
	if len(rows) != len(lines) {
		t.Fatalf("%d records gave %d rows", len(lines), len(rows))
	}
	for i, row := range rows {
		rest, has := row["rest"].(map[string]any)
		if has {
			overflowed++
		}
		delete(row, "rest")
		delete(row, "kafka")
		if got, want := withoutEmpties(overlay(row, rest)), withoutEmpties(parseExactly(t, lines[i])); !reflect.DeepEqual(got, want) {
			t.Fatalf("record %d reads back as\n%s, want\n%s", i, jsonText(t, got), jsonText(t, want))
		}
	}
	t.Logf("%d rows, of which %d have an overflow, in %d columns", len(rows), overflowed, strings.Count(spellColumns(s.metadata("t").Schema), ",")+1)
	if os.Getenv(envJSONLines) == "" && (overflowed == 0 || overflowed > len(rows)/2) {
		t.Error("want most rows in their columns alone, and some with an overflow")
	}
}

// deliverAlone stages and publishes a batch, again if its task loses a race. It may be called from any goroutine.
func (s *sink) deliverAlone(records []connect.Record) error {
	for {
		err := s.write(records...)
		if isWaitedOut(err) {
			s.discard()
			continue
		}
		if err != nil {
			return err
		}
		token, err := s.SinkTask.(connect.TwoPhaseTask).Prepare(s.t.Context())
		if err != nil {
			return err
		}
		return s.publish(token)
	}
}

// untidyEvents have fields that come and go, that begin as null or empty, and that now and then change their kind.
func untidyEvents(count int) (lines []string) {
	random := rand.New(rand.NewPCG(18, 1))
	kinds := [][]string{
		{`10`, `10.5`, `-0.1`, `9223372036854775807`, `9007199254740993`, `1e-20`, `0.30000000000000004`},
		{`""`, `"007"`, `"true"`, `"{}"`, `"é\n\"😀"`, `"2024-02-29T10:00:00+02:00"`},
		{`true`, `false`},
		{`[1,2.5]`, `[3]`},
		{`[[1,2],[3]]`, `["a",null,1]`, `[{}]`},
	}
	var object func(depth int) string
	value := func(field, depth int) string {
		kind := field % (len(kinds) + 2)
		if random.IntN(150) == 0 {
			kind = random.IntN(len(kinds))
		}
		switch empties := []string{`null`, `[]`, `{}`}; {
		case random.IntN(5) == 0, kind >= len(kinds) && depth == 2:
			return empties[random.IntN(len(empties))]
		case kind == len(kinds):
			return object(depth + 1)
		case kind > len(kinds):
			return "[" + object(depth+1) + "," + object(depth+1) + "]"
		}
		return kinds[kind][random.IntN(len(kinds[kind]))]
	}
	object = func(depth int) string {
		var fields []string
		for field := range 7 + len(lines)/100 {
			if random.IntN(2) == 0 {
				fields = append(fields, fmt.Sprintf(`"f%d":%s`, field, value(field, depth)))
			}
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	for range count {
		lines = append(lines, object(0))
	}
	return lines
}

// exactNumber is a fraction in its lowest terms.
type exactNumber string

func (n exactNumber) MarshalText() ([]byte, error) { return []byte("=" + n), nil }

func jsonText(tb testing.TB, v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func parseExactly(tb testing.TB, text string) any {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		tb.Fatal(err)
	}
	return asDocument(tb, nil, document)
}

// readBack returns the rows of a query of table t as documents, without their nulls and empty arrays.
func (s *service) readBack(query string) []map[string]any {
	s.t.Helper()
	rows, err := s.Query(s.t.Context(), query)
	if err != nil {
		s.t.Fatal(err)
	}
	table := &bq.FieldSchema{Schema: s.metadata("t").Schema}
	for i, row := range rows {
		rows[i], _ = withoutEmpties(asDocument(s.t, table, row)).(map[string]any)
	}
	return rows
}

// asDocument gives numbers one form, and parses the values of JSON columns. The column is nil within those.
func asDocument(tb testing.TB, column *bq.FieldSchema, value any) any {
	switch v := value.(type) {
	case json.Number:
		n, _ := new(big.Rat).SetString(v.String())
		return exactNumber(n.RatString())
	case *big.Rat:
		return exactNumber(v.RatString())
	case string:
		if column != nil && column.Type == bq.JSONFieldType {
			return parseExactly(tb, v)
		}
	case []any:
		for i := range v {
			v[i] = asDocument(tb, column, v[i])
		}
	case map[string]any:
		for name := range v {
			var member *bq.FieldSchema
			if column != nil {
				member = column.Schema[slices.IndexFunc(column.Schema, func(c *bq.FieldSchema) bool { return c.Name == name })]
			}
			v[name] = asDocument(tb, member, v[name])
		}
	}
	return value
}

// withoutEmpties drops the fields that a table does not tell from absent ones. Arrays keep all their elements.
func withoutEmpties(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = withoutEmpties(v[i])
		}
	case map[string]any:
		for name, field := range v {
			field = withoutEmpties(field)
			if kind := reflect.ValueOf(field).Kind(); field == nil || (kind == reflect.Map || kind == reflect.Slice) && reflect.ValueOf(field).Len() == 0 {
				delete(v, name)
			}
		}
	}
	return value
}

// overlay puts the fields that overflowed back in their places.
func overlay(row, rest map[string]any) map[string]any {
	for name, field := range rest {
		inRow, isRecord := row[name].(map[string]any)
		if inRest, isObject := field.(map[string]any); isRecord && isObject {
			field = overlay(inRow, inRest)
		}
		row[name] = field
	}
	return row
}
