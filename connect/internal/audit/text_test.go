package audit

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTextCannotSteerATerminal(t *testing.T) {
	r := newReport(1, strings.Clone)
	r.Connector, r.Strategy, r.Guarantee = "orders", "document_id", "exactly_once"
	r.Records, r.Judged, r.Rows, r.Places = 5, 4, 1, []string{"orders\a"}
	at := &Position{"orders", 1, 7}
	r.Missing.add(1, Example{Position: at, Key: "é\x1b[2J\xff", Place: "orders", Row: "a\nb"})
	r.Missing.add(1, Example{Position: at})
	r.skip(refused, 1, Example{Position: at, Detail: "no \u202eJSON"})
	r.Ranges = []Range{{"orders", 1, 3, 9, 8}}
	r.note("Once.")
	r.note("Once.")
	r.finish()
	const want = `Connector orders (document_id, exactly_once), at 0001-01-01T00:00:00Z
  topic orders, partition 1: offsets 3 to 8, committed before 8
Judged 4 of 5 records against 1 row of orders\a

Missing: 2
    topic orders, partition 1, offset 7, key é\x1b[2J\xff, row a\nb of orders
Doubled: 0
Stale:   0
Dead-lettered, skipped or bad: 1

Not judged:
  1 record bad, and not in a dead-letter queue: the connector skips such records
    topic orders, partition 1, offset 7: no \u202eJSON

Notes:
  Once.

Verdict: failed
`
	if got := r.Text(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestJSONHasNoSecretAndNoControlCharacter(t *testing.T) {
	const text = "s3cret\u009b"
	r := newReport(1, strings.NewReplacer("s3cret", "${it}").Replace)
	r.Places = []string{text}
	r.Stale.add(1, Example{Position: &Position{Topic: text}, Key: text, Place: text, Row: text, Detail: text})
	r.skip(refused, 1, Example{Key: text, Row: r.quote("a "+text, 5)})
	r.note(text)
	r.finish()
	got, err := json.Marshal(r)
	if err != nil || strings.Contains(string(got), "s3c") || strings.Contains(string(got), "\u009b") || strings.Count(string(got), "${it}") != 8 {
		t.Errorf("got %s, %v", got, err)
	}
}
