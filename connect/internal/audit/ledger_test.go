package audit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// play runs a script about one key, and returns the counts that are not zero.
//
// A step is an effect, "row" or "hole", and then its fields as NAME=VALUE. An effect
// that ends in "?" is in flight, and one in "!" dead-lettered. "alike" matches by content, and &NAME is a handle.
// Among the fields, @P is the partition, #ITEM the
// item, vN the version, +N the offset that a row claims, and "opaque" that the fields
// are not known. ^N is the step, and $NAME the identity. A value that starts with ~ is a placeholder.
// "retention", "remade" and "compaction" say what the partitions have been through.
// Today's config has no row for a record that is "dropped", "refused", "unreadable" or a refused "tombstone".
func play(t *testing.T, script string) string {
	t.Helper()
	report := judge(t, script)
	var counts []string
	tallies := []Omission{
		{Reason: "judged", Tally: Tally{Count: report.Judged}},
		{Reason: "missing", Tally: report.Missing}, {Reason: "doubled", Tally: report.Doubled}, {Reason: "stale", Tally: report.Stale},
	}
	for _, tally := range append(tallies, report.NotJudged...) {
		if tally.Count != 0 {
			counts = append(counts, fmt.Sprint(tally.Reason, " ", tally.Count))
		}
	}
	return strings.Join(counts, ", ")
}

func judge(t *testing.T, script string) *Report {
	t.Helper()
	effects := map[string]connect.Effect{
		"append": connect.EffectAppend, "replace": connect.EffectReplace, "merge": connect.EffectMerge,
		"insert": connect.EffectInsert, "delete": connect.EffectDelete, "truncate": connect.EffectTruncate,
	}
	unplaced := map[string]reason{"dropped": filtered, "refused": deadLettered, "unreadable": unreadable}
	report := newReport(1, strings.Clone)
	l := newLedger(report, []string{"ignored"}, 200)
	defer l.close()
	for i := range int32(2 * maxVariants) {
		l.partitions = append(l.partitions, &partition{OffsetRange: connect.OffsetRange{TopicPartition: &connect.TopicPartition{Partition: i}}, committed: 100})
	}
	// The rows need a place even if no record has their key.
	err := l.addRecord(position{}, "", &connect.Expectation{Effect: connect.EffectDelete, AuditRow: connect.AuditRow{Key: "other"}}, inFlight)

	for offset, line := range strings.Split(script, ";") {
		words := strings.Fields(line)
		at, claimed := position{offset: int64(offset)}, position{partition: unknown}
		x := connect.Expectation{AuditRow: connect.AuditRow{Key: "k", Fields: map[string]string{}}}
		for _, word := range words[1:] {
			n, _ := strconv.ParseInt(word[1:], 10, 64)
			switch name, value, isField := strings.Cut(word, "="); {
			case isField:
				x.Fields[name] = strings.NewReplacer("*", connect.AnyValue, "{}", connect.NestedValue, "~", connect.KeptValue).Replace(value)
			case word[0] == '@':
				at.partition = int(n)
			case word[0] == '^':
				at.step = step(n)
			case word[0] == '$':
				x.Identity = word
			case word[0] == '&':
				x.Handle = word[1:]
			case word == "alike":
				x.Key = connect.ContentKey
			case word[0] == '#':
				x.Item = word
			case word[0] == 'v':
				x.Version = &n
			case word[0] == '+':
				claimed = position{offset: n}
			default:
				x.Fields, x.Refusal = nil, errors.New(word)
			}
		}
		switch verb := strings.TrimRight(words[0], "?!"); {
		case err != nil:
		case verb == "row":
			err = l.addRow(0, claimed, &x.AuditRow)
		case verb == "tombstone":
			err = l.addUnplaced(at, &kafka.Record{Key: []byte("k")}, true, deadLettered)
		case unplaced[verb] != certain:
			err = l.addUnplaced(at, &kafka.Record{Key: []byte("k"), Value: []byte("v")}, verb != "dropped", unplaced[verb])
		case verb == "hole":
			err = l.addHole(at, at.offset+1)
		case verb == "retention":
			l.partitions[0].Start = at.offset + 1
		case verb == "remade":
			l.partitions[0].reusedFrom = new(int64)
		case verb == "compaction":
			l.partitions[0].compacted = true
		default:
			x.Effect = effects[verb]
			err = l.addRecord(at, "", &x, map[string]reason{"?": inFlight, "!": deadLettered}[words[0][len(verb):]])
		}
	}
	if err == nil {
		err = l.judge(t.Context(), func(int64) {})
	}
	if err != nil {
		t.Fatal(err)
	}

	report.finish()
	return report
}

func TestJudgements(t *testing.T) {
	for _, c := range []struct{ script, want string }{
		{"replace a=1; replace a=2; row a=2", "judged 2"},
		{"replace a=1; replace a=2; row a=1", "judged 2, stale 1"},
		{"replace a=1", "judged 1, missing 1"},
		{"replace a=1; row a=1; row a=1; row a=2", "judged 1, doubled 2"},
		{"replace a=1; delete", "judged 2"},
		{"replace a=1; delete; row a=1; row a=1", "judged 2, stale 2"},
		{"delete; replace a=1", "judged 2, missing 1"},
		{"row a=1", "unmatched 1"},

		// A dead letter counts until the destination shows its record, or a later one of its key.
		{"replace! a=1", "dead_lettered 1"},
		{"replace! a=1; row a=1", "judged 1"},
		{"replace a=1; replace! a=2; row a=1", "dead_lettered 1, overtaken 1"},
		{"replace! a=1; replace a=2; row a=2", "judged 2"},
		{"replace a=1; delete!; row a=1", "dead_lettered 1, overtaken 1"},
		{"merge a=1; merge! b=2; row a=1 b=2", "judged 2"},
		{"merge! a=1; merge b=2; row b=2", "judged 2, stale 1"},
		{"merge! a=1 b=1; merge b=2; row a=1 b=2", "judged 2"},
		{"merge a=1; delete!; merge b=2; row a=1 b=2", "judged 3, stale 1"},
		{"replace a=1 b=1; replace! a=2 b=2; replace a=~x b=3; row a=1 b=3", "judged 3, stale 1"},
		{"append! a=1", "dead_lettered 1"},
		{"append! a=1; row a=1", "judged 1"},
		{"append! a=1 alike; append a=1 alike; row a=1 alike", "judged 1, dead_lettered 1"},

		// Rows without an origin.
		{"append a=1 alike; append a=1 alike; append a=2 alike; row a=1 alike; row a=2 alike", "judged 3, missing 1"},
		{"append a=1 alike; row a=1 other=5 alike; row a=1 ignored=1 alike", "judged 1, doubled 1"},
		{"append a=1 b=* alike; append a=2 b=3 alike; row a=1 b=9 alike; row a=2 b=3 alike", "judged 2"},
		{"append a=1 b=2 alike; row a=2 b=1 alike", "judged 1, missing 1, unmatched 1"},
		{"retention; append a=1 alike; row a=1 alike; row a=1 alike", "judged 1, unmatched 1"},

		// Keys that have moved, and offsets that were used before.
		{"replace a=2 @0 ^1; replace a=1 @1; row a=2", "judged 2"},
		{"replace a=2 @0 ^1; replace a=1 @1; row a=1", "judged 2, stale 1"},
		{"merge a=1 b=1 @1; merge a=2 @0 ^1; row a=2", "judged 2, stale 1"},
		{"append a=1 #1 @1; delete @0 ^1; row a=1 #1", "judged 2, stale 1"},
		{"remade; append a=1; row a=1 +1; row a=0 +1", "judged 1, unmatched 1"},
		{"remade; append a=1; row a=1 +1; row a=1 +1; row a=0 +1", "judged 1, doubled 1, unmatched 1"},
		{"remade; append a=1; row a=0 +1", "judged 1, missing 1, unmatched 1"},

		// Which fields count.
		{"replace a=1 b=1; replace a=1; row a=1 b=1", "judged 2, stale 1"},
		{"replace a=1; row a=1 added=1", "judged 1"},
		{"replace a=1 b=1; replace a=1 b=*; row a=1 b=7", "judged 2"},
		{"replace a=1 ignored=1 ignored/b=1; row a=1 ignored=2", "judged 1"},
		{"replace a=1; row opaque", "judged 1"},

		// Records in doubt.
		{"replace a=1; replace? a=2; row a=2", "overtaken 1"},
		{"replace a=1; delete?", "overtaken 1"},
		{"replace a=1; replace? a=2; row a=1; row a=2", "judged 1, doubled 1"},
		{"replace? a=1; replace a=2; row a=1", "judged 1, stale 1"},
		{"replace? a=1; row a=1; row a=1", ""},
		// They excuse only what they could have done.
		{"replace a=1; replace? a=2; row a=1", "overtaken 1"},
		{"replace a=1; replace? a=2", "judged 1, missing 1"},
		{"merge a=1; merge? a=2", "judged 1, missing 1"},
		{"replace a=1; delete?; replace? a=2", "overtaken 1"},
		{"delete; replace? a=1", "overtaken 1"},
		{"replace a=1; replace a=2; replace? a=3; delete?; row a=1", "judged 2, stale 1"},
		{"replace a=1; delete; replace? a=3; row a=1", "judged 2, stale 1"},
		{"replace a=1; replace? a=2; replace? a=3; row a=2", "overtaken 1"},
		{"replace a=1; replace? a=2; replace? a=3; row a=3", "overtaken 1"},
		{"replace a=1; replace? a=2; replace a=3; replace? a=4; row a=3", "overtaken 2"},
		{"replace a=1; replace? opaque; row a=2", "overtaken 1"},
		{"merge a=1; merge? a=2; merge? b=2; row a=2 b=2", "overtaken 1"},
		{"compaction; replace a=1; replace? a=3; row a=2", "overtaken 1"},

		{"merge a=1; merge b=2; row a=1 b=2 older=1", "judged 2"},
		{"merge a=1; merge b=2; row b=2", "judged 2, stale 1"},
		{"merge a=1; merge a=; row a=1", "judged 2, stale 1"},
		{"merge a=1; delete; merge b=2; row b=2", "judged 3"},
		{"merge a=1; delete; merge b=2; row a=1 b=2", "judged 3, stale 1"},
		{"merge a=1; merge? a=2; merge b=2; row a=2 b=2", "judged 2"},
		{"merge a={} a/b=1; merge a=; merge a={} a/c=1; row a={} a/c=1", "judged 3"},
		{"merge a={} a/b=1; merge a=; row a={} a/b=1", "judged 2, stale 1"},
		{"merge a={} a/b=1; merge a=[]; row a=[]", "judged 2"},
		{"merge a={} a/b=1; merge a={}; row a={}", "judged 2, stale 1"},
		{"merge ab=1; merge a=; row ab=2", "judged 2, stale 1"},

		{"insert a=1; insert a=2; row a=1", "judged 1, bad 1"},
		{"insert a=1; insert? a=2; row a=2", "judged 1, stale 1"},
		{"insert? a=1; insert? a=2; insert a=3; row a=1", "bad 1"},
		{"insert? a=1; insert a=2; row a=2", "judged 1"},
		{"insert? a=1; insert a=2; row a=3", "judged 1, stale 1"},
		{"insert a=1; delete; insert a=2; row a=2", "judged 3"},

		{"replace a=1 v9; replace a=2 v3 @1; row a=1 v9", "judged 2"},
		{"replace a=1 v9; replace a=2 v9; row a=1 v9", "judged 2"},
		{"replace a=1 v9; replace a=2 v3; row a=2 v3", "judged 2, stale 1"},
		{"replace a=2 v3; row a=1 v9", "outranked 1"},

		// A key in two partitions.
		{"replace a=1; replace a=2 @1; row a=1", "unordered 2"},
		{"replace a=1; delete @1", "unordered 2"},
		{"replace a=0; replace a=1; replace a=2 @1; row a=0", "judged 3, stale 1"},
		{"replace a=1; replace a=2 @1", "judged 2, missing 1"},
		{"replace a=1; replace? a=2 @1; row a=2", "overtaken 1"},
		{"merge a=1; merge a=2 b=2 @1; merge b=3; row a=2 b=3", "unordered 3"},

		{"append a=1; row a=1", "judged 1"},
		{"append a=1", "judged 1, missing 1"},
		{"append a=1; row a=2", "judged 1, stale 1"},
		{"append a=1; row a=1; row a=1", "judged 1, doubled 1"},
		{"append a=1; row a=2 +0; row a=1 +0", "judged 1, doubled 1"},
		{"append? a=1; row a=1", ""},
		// Topics that a router has given one name.
		{"append a=1; append a=2 @1; row a=2; row a=1", "judged 2"},
		{"append a=1; append a=2 @1; row a=2", "judged 2, missing 1"},
		{"append a=1; row a=1; row a=2", "judged 1, unmatched 1"},

		// Appends that a key's delete removes.
		{"append #1; delete; append #2; row #2", "judged 3"},
		{"append #1; delete; append #2; row #1; row #2", "judged 3, stale 1"},
		{"append #1; delete; append #1; row #1", "judged 3"},
		{"append #1; delete; append #1; row #1; row #1", "judged 3, stale 1"},
		{"retention; delete; row #1", "judged 1, stale 1"},
		{"delete; append? #1; row #1", "judged 1"},
		{"append #1; delete?", "overtaken 1"},
		{"append #1; delete @1; row #1", "judged 1, unordered 1"},
		{"append #1; row #1; row #1", "judged 1, doubled 1"},
		{"retention; append #1; row #1; row #1", "judged 1, unmatched 1"},

		// Truncations.
		{"replace a=1; truncate", "judged 2"},
		{"replace a=1; truncate; row a=1", "judged 2, stale 1"},
		{"truncate; replace a=1", "judged 2, missing 1"},
		{"replace a=1; truncate; replace a=2; truncate; replace a=3; row a=3", "judged 5"},
		{"merge a=1; truncate; merge b=2; row a=1 b=2", "judged 3, stale 1"},
		{"insert a=1; truncate; insert a=2; row a=2", "judged 3"},
		{"replace a=1; truncate @1; row a=1", "judged 2"},
		{"replace a=1; truncate; replace a=2 @1; row a=1", "judged 3, stale 1"},
		{"replace a=1; truncate?", "overtaken 1"},
		{"replace a=1; truncate?; row a=2", "judged 1, stale 1"},
		{"replace a=1; truncate; truncate?; row a=1", "judged 2, stale 1"},
		{"replace? a=1; truncate; row a=1", "judged 1, stale 1"},
		{"truncate; row a=1", "judged 1, unmatched 1"},
		{"append a=1; truncate", "judged 2"},
		{"append a=1; truncate; row a=1", "judged 2, stale 1"},
		{"append? a=1; truncate; row a=1", "judged 1, stale 1"},
		{"append a=1; truncate?", "overtaken 1"},
		{"truncate; append a=1", "judged 2, missing 1"},
		{"retention; truncate; row +0", "judged 1, stale 1"},

		// Fields that keep their value.
		{"replace a=1 t=1; merge a=2; row a=2 t=1", "judged 2"},
		{"replace a=1 t=1; merge a=2; row a=2 t=P", "judged 2, stale 1"},
		{"replace a=1 t=1 dropped=1; replace a=2 t=~P; row a=2 t=1", "judged 2"},
		{"replace a=1 t=1; replace a=2 t=~P; row a=2", "judged 2, stale 1"},
		{"replace a=1 t=1; merge a=2 t=~P; row a=2 t=2", "judged 2, stale 1"},
		{"merge t={} t/a=1; replace t=~P; row t={} t/a=1", "judged 2"},
		{"merge t={} t/a=1; merge t=~P; row t={} t/a=2", "judged 2, stale 1"},
		{"replace a=2 t=~P; row a=2 t=1", "judged 1"},
		{"replace a=2 t=~P; row a=2 t=P", "judged 1, stale 1"},
		{"merge a=2 t=~P; row a=2 t=P", "judged 1, stale 1"},

		// Different keys on one row.
		{"replace a=1 $x; replace a=2 $x; row a=2", "judged 2"},
		{"replace a=1 $x; replace a=2 $y; replace a=3 $x; row a=3", "judged 3, missing 1"},
		{"replace a=1 $x; replace a=2 $y @1; row a=2", "judged 2, missing 1"},
		{"replace a=1 $x; delete $y", "judged 2, missing 1"},
		{"replace a=1 $x; delete $x; replace a=2 $y; row a=2", "judged 3"},
		{"replace a=1 $x; truncate; replace a=2 $y; row a=2", "judged 3"},
		{"replace a=1 $x; replace? a=2 $y; row a=1", "overtaken 1"},

		// Rows that claim an offset without a record.
		{"hole; row +0", "stale 1"},
		{"hole; row +1", "unmatched 1"},
		{"hole @1; row +0", "unmatched 1"},
		{"hole; retention; row +0", "unmatched 1"},
		{"compaction; hole; row +1", "unmatched 1"},
	} {
		if got := play(t, c.script); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.script, got, c.want)
		}
	}
}

func TestAnyNumberOfTopicsMayShareAName(t *testing.T) {
	steps := make([]string, 2*maxVariants)
	for i := range steps {
		steps[i] = fmt.Sprintf("append a=%d @%[1]d; row a=%[1]d", i)
	}
	if got := play(t, strings.Join(steps, ";")); got != fmt.Sprint("judged ", len(steps)) {
		t.Errorf("got %s", got)
	}
}

func TestFieldsBeyondTheLimitOnNamesAreStillCompared(t *testing.T) {
	var many strings.Builder
	for i := range maxNames {
		fmt.Fprintf(&many, " f%d=1", i)
	}
	if got := play(t, "replace"+many.String()+"; replace late=1; row late=2"); got != "judged 2, stale 1" {
		t.Errorf("got %s", got)
	}
}
