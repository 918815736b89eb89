package opensearch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

// with returns the records with another past.
func with(past connect.Past, records ...connect.Record) []connect.Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Origin.Past = past
	}
	return records
}

func replays(n int64) map[string]int64 {
	return map[string]int64{"replayed_records": n, connect.DuplicatesAvoided: n}
}

func TestReplayIsNoError(t *testing.T) {
	for behavior, warnings := range map[string]int{"fail": 0, "report": 0, "ignore": 0, "warn": 1} {
		cluster := newCluster(t)
		s := openSink(t, cluster.URL, props{"behavior.on.version.conflict": behavior})
		for offset := range int64(4) {
			s.kafka = append(s.kafka, s.record(offset, "a", fmt.Sprintf(`{"n":%d}`, offset)))
		}
		s.mustWrite(s.kafka...)
		s.mustWrite(with(connect.InDoubt, s.kafka...)...)

		s.expectCounts(replays(4))
		s.expectWarnings(warnings)
		if got := cluster.sources("orders")["a"]; got != `{"n":3}` {
			t.Errorf("the document is %s, want offset 3", got)
		}
	}
}

// The record is {"n":1} for the key a, at offset 5. Kafka has another for it at 7, one for b at 6, and nothing at 8.
func TestOnlyProofMakesAReplay(t *testing.T) {
	const own, other, laterEra = `{"n":1}`, `{"n":0}`, 1 << 47
	conflict := map[string]int64{"version_conflicts": 1}
	for name, c := range map[string]struct {
		past      connect.Past
		stored    document
		compacted bool
		result    string
		counts    map[string]int64
		left      string
	}{
		"edited by hand":           {past: connect.Unsent, stored: document{source: other, version: 5}, result: "lasting", counts: conflict, left: other},
		"a member added by hand":   {past: connect.Unsent, stored: document{source: `{"n":1,"m":1}`, version: 5}, result: "lasting", counts: conflict, left: `{"n":1,"m":1}`},
		"deleted by hand":          {past: connect.Unsent, stored: document{version: 5}, result: "lasting", counts: conflict},
		"sent by a replaced task":  {past: connect.Unsent, stored: document{source: `{"n": 1}`, version: 5}, result: "ok", counts: replays(1), left: `{"n": 1}`},
		"in doubt, and edited":     {past: connect.InDoubt, stored: document{source: other, version: 5}, result: "ok", left: own},
		"inherited, and deleted":   {past: connect.Inherited, stored: document{version: 5}, result: "ok", left: own},
		"another key's offset":     {past: connect.InDoubt, stored: document{source: other, version: 6}, result: "lasting", counts: conflict, left: other},
		"its successor's, replay":  {past: connect.InDoubt, stored: document{source: other, version: 7}, result: "ok", counts: replays(1), left: other},
		"its successor's, unsent":  {past: connect.Unsent, stored: document{source: other, version: 7}, result: "ok", counts: map[string]int64{"overtaken_records": 1}, left: other},
		"a marker's offset":        {past: connect.Inherited, stored: document{source: other, version: 8}, result: "lasting", counts: conflict, left: other},
		"both compacted away":      {past: connect.InDoubt, stored: document{source: other, version: 8}, compacted: true, result: "ok", counts: replays(1), left: other},
		"an ignored tombstone's":   {past: connect.InDoubt, stored: document{source: other, version: 9}, result: "lasting", counts: conflict, left: other},
		"beyond the end":           {past: connect.InDoubt, stored: document{source: other, version: 5000}, compacted: true, result: "lasting", counts: conflict, left: other},
		"a later era":              {past: connect.InDoubt, stored: document{source: other, version: laterEra}, result: "ok", counts: replays(1), left: other},
		"an era yet to come":       {past: connect.InDoubt, stored: document{source: other, version: 2 * laterEra}, result: "lasting", counts: conflict, left: other},
		"a lost record's":          {past: connect.InDoubt, stored: document{source: other, version: 1_000_000}, result: "lasting", counts: conflict, left: other},
		"rewound, to another form": {past: connect.Delivered, stored: document{source: other, version: 5}, result: "ok", left: own},
		"rewound, to the same":     {past: connect.Delivered, stored: document{source: own, version: 5}, result: "ok", counts: replays(1), left: own},
		"repaired after an edit":   {past: connect.Damaged, stored: document{source: other, version: 6}, result: "ok", left: own},
		"repaired, and overtaken":  {past: connect.Damaged, stored: document{source: other, version: 7}, result: "ok", counts: replays(1), left: other},
		"delivered, then rewound":  {past: connect.Delivered, stored: document{source: other, version: 6}, result: "ok", counts: replays(1), left: other},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t)
			cluster.indexes["orders"] = &storedIndex{documents: map[string]document{"a": c.stored}}
			s := openSink(t, cluster.URL, nil)
			record := s.record(5, "a", own)
			if s.kafka = []connect.Record{record, s.record(6, "b", own), s.record(7, "a", other), s.record(9, "a", tombstone)}; c.compacted {
				s.kafka = s.kafka[1:]
			}
			s.expect(c.result, with(c.past, record)...)
			s.expectCounts(c.counts)
			if got := cluster.sources("orders")["a"]; got != c.left {
				t.Errorf("the document is %q, want %q", got, c.left)
			}
		})
	}
}

func TestAVersionAmongLostRecordsIsOutranked(t *testing.T) {
	cluster := newCluster(t)
	cluster.indexes["orders"] = &storedIndex{documents: map[string]document{"a": {source: `{}`, version: 1_000_000}}}
	s := openSink(t, cluster.URL, props{"behavior.on.version.conflict": "ignore"})
	s.outranking = errors.New("all start again")
	if err := s.Write(t.Context(), s.batch(s.records("a"))); !errors.Is(err, s.outranking) {
		t.Errorf("the write returned %v", err)
	}
	s.expectCounts(nil)
}

func TestLaterEraOutranksAnyOffset(t *testing.T) {
	cluster := newCluster(t)
	s := openSink(t, cluster.URL, nil)
	later := s.record(0, "a", `{"n":2}`)
	later.Origin.Era = 1
	s.mustWrite(s.record(5000, "a", `{"n":1}`))
	s.mustWrite(later)
	if got := cluster.sources("orders")["a"]; got != `{"n":2}` {
		t.Errorf("the document is %s", got)
	}
}

func TestReplayOfHotKeysReadsEachRecordOnce(t *testing.T) {
	s := openSink(t, newCluster(t).URL, nil)
	for offset := range int64(3 * blockSize) {
		s.kafka = append(s.kafka, s.record(offset, strconv.FormatInt(offset%5000, 10), `{}`))
	}
	s.mustWrite(s.kafka...)
	if s.reread > 0 {
		t.Errorf("%d records were read again without a conflict", s.reread)
	}
	for batch := range slices.Chunk(with(connect.InDoubt, s.kafka...), 500) {
		s.mustWrite(batch...)
	}
	s.expectCounts(replays(3 * blockSize))
	if s.reread > len(s.kafka) {
		t.Errorf("%d records were read, to replay %d", s.reread, len(s.kafka))
	}
}

func TestConflictWaitsForKafka(t *testing.T) {
	s := openSink(t, newCluster(t).URL, nil)
	s.kafkaErr = connect.Retriable(errors.New("no broker"))
	s.mustWrite(s.record(10, "a", `{}`))
	s.expect("retriable ok", s.records("a", "b")...)
	s.expectCounts(nil)
}

func TestConflictsFollowTheirPolicy(t *testing.T) {
	// The key imitates the reason of a replay.
	const key = "current version [201] is higher or equal to the one provided [200]"
	for behavior, want := range map[string]string{"fail": "lasting lasting ok", "report": "refused refused ok", "warn": "ok", "ignore": "ok"} {
		s := openSink(t, newCluster(t).URL, props{"behavior.on.version.conflict": behavior})
		s.mustWrite(s.record(5000, key, `{}`))
		s.kafka = []connect.Record{s.record(200, key, `{}`), s.record(201, key, `{}`), s.record(202, "b", `{}`)}
		s.expect(want, s.kafka...)
		s.expectCounts(map[string]int64{"version_conflicts": 2})
		s.expectWarnings(1)
		if s.endQueries != 1 {
			t.Errorf("Kafka was asked %d times for one batch", s.endQueries)
		}
	}
}
