package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

// expectStatuses compares the rows of a table or view with pairs of ID and status.
func (s *service) expectStatuses(table string, pairs ...[2]int) {
	s.t.Helper()
	var want []string
	for _, pair := range pairs {
		want = append(want, fmt.Sprintf(`{"id":%d,"status":%d}`, pair[0], pair[1]))
	}
	s.expect("SELECT id, status FROM "+table, want...)
}

// intermediate returns the name of the one intermediate table of t in a dataset.
func (s *service) intermediate(dataset string) string {
	s.t.Helper()
	names := slices.DeleteFunc(s.Tables(dataset), func(name string) bool { return !strings.HasPrefix(name, "t_tmp_") })
	if len(names) != 1 {
		s.t.Fatalf("the intermediate tables are %v", names)
	}
	return names[0]
}

func (s *service) expectStaged(dataset string, n int) {
	s.t.Helper()
	s.expect(fmt.Sprintf("SELECT COUNT(*) AS n FROM %s.%s", dataset, s.intermediate(dataset)), fmt.Sprintf(`{"n":%d}`, n))
}

func (s *sink) stage(records ...connect.Record) connect.Token {
	s.t.Helper()
	s.mustWrite(records...)
	return s.prepare()
}

func isMerge(op bqstandin.Op, kind bqstandin.Kind) bool {
	return op.Kind == kind && op.Phase == bqstandin.Before && op.Table == "d.t"
}

func TestUpsertAndDeleteAloneAndTogether(t *testing.T) {
	for name, c := range map[string]struct {
		mode props
		want [][2]int
	}{
		"both":         {nil, [][2]int{{1, 3}, {3, 6}}},
		"upsert alone": {props{"deleteEnabled": "false"}, [][2]int{{1, 3}, {2, 1}, {3, 6}, {4, 7}}},
		"delete alone": {props{"upsertEnabled": "false"}, [][2]int{{1, 1}, {1, 2}, {1, 3}, {3, 6}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			sink := s.open(byMerge.with(c.mode))
			sink.store(change(0, 1, 1), change(1, 2, 1), change(2, 3, 1))
			sink.store(change(3, 1, 2), change(4, 1, 3), change(5, 2, 0), change(6, 3, 5), change(7, 3, 0), change(8, 3, 6), change(9, 4, 7), change(10, 4, 0))
			s.expectStatuses("d.t", c.want...)
			s.expectStaged("d", 0)
		})
	}
}

func TestRedeliveryRestoresNoOldValue(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge)
	first := sink.stage(change(0, 1, 1))
	sink.mustPublish(first)
	second := change(1, 1, 4)
	second.Timestamp = time.Now().Add(-time.Hour) // A producer's clock does not overrule the offset.
	sink.store(second, change(0, 1, 1))
	s.open(byMerge).mustPublish(first)
	s.expectStatuses("d.t", [2]int{1, 4})
}

func TestRivalPublishersMergeOnce(t *testing.T) {
	s := startService(t)
	insertOnly := byMerge.with(props{"upsertEnabled": "false"})
	s.inject(1, bqstandin.Append, bqstandin.After, bqstandin.Drop()) // So the rows are staged twice.
	token := s.open(insertOnly).stage(change(0, 1, 1), change(1, 1, 2))
	var rivals errgroup.Group
	for range 6 {
		rival := s.open(insertOnly)
		rivals.Go(func() error { return rival.publish(token) })
	}
	if err := rivals.Wait(); err != nil {
		t.Fatal(err)
	}
	s.expectStatuses("d.t", [2]int{1, 1}, [2]int{1, 2})
}

func TestKeysOfEveryShape(t *testing.T) {
	const mapKey = `{"schema":{"type":"map","keys":{"type":"string"},"values":{"type":"int32"}},"payload":%s}`
	pair := func(payload string) connect.Data {
		return typed(fieldID+`,{"field":"region","type":"string","optional":true}`, payload)
	}
	for name, keys := range map[string][3]connect.Data{
		"plain":       {schemaless(`"a"`), schemaless(`"a"`), schemaless(`"b"`)},
		"null member": {pair(`{"id":1}`), pair(`{"id":1,"region":null}`), pair(`{"id":1,"region":""}`)},
		"map": {
			jsonDecoder(true).Defer(fmt.Appendf(nil, mapKey, `{"a":1,"b":2}`)),
			jsonDecoder(true).Defer(fmt.Appendf(nil, mapKey, `{"b":2,"a":1}`)),
			jsonDecoder(true).Defer(fmt.Appendf(nil, mapKey, `{"a":1}`)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			sink := s.open(byMerge)
			keyed := func(offset int64, key connect.Data, status int) connect.Record {
				record := change(offset, 1, status)
				record.Key = key
				return record
			}
			key, same, other := keys[0], keys[1], keys[2]
			sink.store(keyed(0, key, 1), keyed(1, other, 2))
			sink.store(keyed(2, same, 3))
			s.expectStatuses("d.t", [2]int{1, 2}, [2]int{1, 3})
			sink.storeAllBut(1, "the key is null", keyed(3, key, 0), keyed(4, connect.Data{}, 5))
			s.expectStatuses("d.t", [2]int{1, 2})
		})
	}
}

func TestChangeOfTheKeysFieldsStopsTheTask(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge.with(evolving))
	sink.store(change(0, 1, 1))
	for _, key := range []connect.Data{typed(fieldID+","+fieldN, `{"id":1,"n":2}`), typed(fieldN, `{"n":2}`), schemaless(`{"id":1,"n":2}`), schemaless(`{}`)} {
		record := change(1, 1, 2)
		record.Key = key
		expectStop(t, sink.write(record), 0, "send the topic to a new table")
	}
	s.expect("SELECT * FROM d.t", `{"id":1,"k":{"id":1},"status":1}`)
}

func TestASchemalessKeyThatLosesAField(t *testing.T) {
	s := startService(t)
	keyed := func(offset int64, key connect.Data, status int) connect.Record {
		record := change(offset, 1, status)
		record.Key = key
		return record
	}
	sink := s.open(byMerge)
	sink.store(keyed(0, typed(fieldID+`,{"field":"region","type":"string","optional":true}`, `{"id":1}`), 1))
	sink.store(keyed(1, schemaless(`{"ID":1,"region":null}`), 2))
	shorter := keyed(2, schemaless(`{"id":1}`), 3)
	expectStop(t, sink.write(shorter), 0, `lacks the field "region"`)
	sink.commit()
	s.expectStatuses("d.t", [2]int{1, 2})
	s.open(byMerge.with(props{"allowMissingKeyFields": "true"})).store(shorter)
	s.expectStatuses("d.t", [2]int{1, 3})
}

func onDay(offset int64, id int, day int) connect.Record {
	record := change(offset, id, 1)
	record.Value = typed(fieldID+`,{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"}`, fmt.Sprintf(`{"id":%d,"day":%d}`, id, day))
	return record
}

func TestRowMovesBetweenPartitions(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge.with(props{"bigQueryPartitionDecorator": "false", "timestampPartitionFieldName": "day"}))
	sink.store(onDay(0, 1, 0))
	if _, err := s.client.Dataset("d").Table("t").Update(t.Context(), bq.TableMetadataToUpdate{RequirePartitionFilter: true}, ""); err != nil {
		t.Fatal(err)
	}
	sink.store(onDay(1, 1, 31))
	s.expect("SELECT id, day FROM d.t", `{"day":"1970-02-01","id":1}`)
}

func TestStablePartitionsArePruned(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge.with(props{"bigQueryPartitionDecorator": "false", "timestampPartitionFieldName": "day", "mergePartitionIsStable": "true"}))
	pruned := func() int {
		return len(slices.DeleteFunc(s.Statements(), func(sql string) bool { return !strings.Contains(sql, "BETWEEN") }))
	}
	sink.store(onDay(0, 1, 0), onDay(1, 2, 9))
	sink.store(onDay(2, 2, 9))
	sink.store(onDay(3, 2, 9), change(4, 1, 0)) // A tombstone does not tell where its row is.
	if s.expect("SELECT id FROM d.t", `{"id":2}`); pruned() != 2 {
		t.Errorf("%d merges were pruned, want the two without a tombstone", pruned())
	}
}

func TestPromiseOfStablePartitionsNeedsAPartitionColumn(t *testing.T) {
	sink := startService(t).open(byMerge.with(props{"mergePartitionIsStable": "true"}))
	sink.store(change(0, 1, 1))
	sink.store(change(1, 1, 2))
	if log := sink.log.String(); strings.Count(log, "mergePartitionIsStable needs") != 1 {
		t.Errorf("want one warning, got %s", log)
	}
}

func TestMergeIntoTheRecordsDay(t *testing.T) {
	s := startService(t)
	record := change(0, 1, 1)
	record.Timestamp = time.Date(2020, time.March, 4, 23, 0, 0, 0, time.UTC)
	s.open(byMerge.with(props{"bigQueryMessageTimePartitioning": "true"})).store(record)
	s.expect("SELECT _PARTITIONTIME AS day FROM d.t", `{"day":"2020-03-04T00:00:00Z"}`)
}

func TestDestinationEvolvesBetweenStagingAndMerging(t *testing.T) {
	nested := func(offset int64, id int, members, values string) connect.Record {
		record := change(offset, id, 1)
		record.Value = typed(`{"field":"items","type":"array","items":{"type":"struct","fields":[`+members+`]}}`, `{"items":[`+values+`]}`)
		return record
	}
	s := startService(t)
	sink := s.open(byMerge.with(evolving))
	sink.mustWrite(nested(0, 1, fieldN, `{"n":1},{"n":2}`))
	wider := nested(1, 2, fieldID+","+fieldN, `{"id":7,"n":3}`)
	if err := sink.write(wider); !errors.Is(err, connect.ErrStageFull) {
		t.Fatalf("got %v", err)
	}
	sink.commit()
	sink.store(wider)
	s.expect("SELECT items FROM d.t", `{"items":[{"id":null,"n":1},{"id":null,"n":2}]}`, `{"items":[{"id":7,"n":3}]}`)
}

func TestFailedMergeIsTriedAgainUnderANewID(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge)
	var jobs atomic.Int64
	s.Intercept(func(_ context.Context, op bqstandin.Op) bqstandin.Fault {
		if !isMerge(op, bqstandin.CommitJob) {
			return bqstandin.Proceed()
		}
		switch jobs.Add(1) {
		case 1:
			return bqstandin.Refuse(bqstandin.JobBackendError())
		case 2:
			return bqstandin.Refuse(bqstandin.AccessDenied())
		}
		return bqstandin.Proceed()
	})
	token := sink.stage(change(0, 1, 1))
	expectFatal(t, sink.publish(token), "accessDenied")
	s.expectStatuses("d.t")
	s.open(byMerge).mustPublish(token)
	s.expectStatuses("d.t", [2]int{1, 1})
}

func TestMoreTasksThanTheDMLQueueHolds(t *testing.T) {
	const tasks, queue = 25, 22
	s := startService(t)
	full := make(chan struct{})
	var refused atomic.Bool
	s.Intercept(func(ctx context.Context, op bqstandin.Op) bqstandin.Fault {
		if op.Kind == bqstandin.RunJob && op.Err != nil && strings.Contains(op.Err.Error(), "Too many DML") && !refused.Swap(true) {
			close(full)
		}
		if isMerge(op, bqstandin.CommitJob) {
			select {
			case <-full:
			case <-ctx.Done():
			}
		}
		return bqstandin.Proceed()
	})
	var publishing errgroup.Group
	for id := range tasks {
		sink := s.open(byMerge)
		token := sink.stage(change(int64(id), id, 1))
		publishing.Go(func() error { return sink.publish(token) })
	}
	if err := publishing.Wait(); err != nil {
		t.Fatalf("%d tasks on a queue of %d: %v", tasks, queue, err)
	}
	s.expect("SELECT COUNT(*) AS n, COUNT(DISTINCT id) AS ids FROM d.t", `{"ids":25,"n":25}`)
}

func TestManyTablesAreMergedSideBySideWithinALimit(t *testing.T) {
	const tables, limit = 20, 8
	s := startService(t)
	sink := s.open(byMerge)
	env := &sink.SinkTask.(*mergeTask).env
	var lookups, running atomic.Int64
	env.MaxTasks, env.DecidedTokens = 100, func(context.Context) ([]connect.Token, error) { lookups.Add(1); return nil, nil }
	var records []connect.Record
	for n := range tables {
		records = append(records, change(int64(n), 1, 1))
		records[n].Topic = fmt.Sprint("t", n)
	}
	token := sink.stage(records...)

	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	s.Intercept(func(ctx context.Context, op bqstandin.Op) bqstandin.Fault {
		switch {
		case op.Kind != bqstandin.CommitJob || !strings.HasPrefix(op.SQL, "MERGE"):
		case op.Phase == bqstandin.After:
			running.Add(-1)
		default:
			if n := running.Add(1); n == limit {
				fill()
			} else if n > limit {
				t.Errorf("%d tables are merged at once", n)
			}
			select {
			case <-full:
			case <-ctx.Done():
			}
		}
		return bqstandin.Proceed()
	})
	sink.mustPublish(token)
	if lookups.Load() != 1 {
		t.Errorf("Kafka was asked for the decided stages %d times", lookups.Load())
	}
}

func TestStageWhoseRowsAreGoneIsReplayed(t *testing.T) {
	s := startService(t)
	sink := s.open(byMerge.with(props{"upsertEnabled": "false"}))
	other := change(1, 2, 1)
	other.Topic = "u"
	records := []connect.Record{change(0, 1, 1), other}
	token := sink.stage(records...)
	if err := s.client.Dataset("d").Table(s.intermediate("d")).Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := sink.replay(token, "the-intermediate-table-is-gone", records...); err != nil {
		t.Fatal(err)
	}
	s.expectStatuses("d.t", [2]int{1, 1})
	s.expectStatuses("d.u", [2]int{2, 1})
}

// replay expects a token to be unpublishable, and then writes its records again as the runtime would.
func (s *sink) replay(token connect.Token, why string, records ...connect.Record) error {
	s.t.Helper()
	var note string
	for range 2 { // Every publisher must come to the same end.
		lost, ok := errors.AsType[*connect.UnpublishableError](s.publish(token))
		if !ok || !strings.Contains(lost.Error(), why) || note != "" && note != lost.Note {
			s.t.Fatalf("got %v, want it unpublishable for %q", lost, why)
		}
		note = lost.Note
	}
	s.discard()
	replay := connect.Replay{TopicPartition: &connect.TopicPartition{Topic: "t"}, End: 1 << 40, Note: note}
	err := s.Write(s.t.Context(), &connect.Batch{Records: records, Replays: []connect.Replay{replay}})
	s.commit()
	return err
}

func TestIntermediateTableLivesApartAndExpires(t *testing.T) {
	s := startServiceWith(t, bqstandin.Options{Datasets: []string{"locked"}})
	for offset := range int64(2) { // A restart creates no second one.
		s.open(byMerge.with(props{"intermediateDataset": "locked"})).store(change(offset, 1, 1))
	}
	s.expectStaged("locked", 0)
	s.Advance(31 * 24 * time.Hour)
	if left := slices.Concat(s.Tables("d"), s.Tables("locked")); !slices.Equal(left, []string{"t"}) {
		t.Errorf("a month later there are the tables %v", left)
	}
}

func TestOverdueRowsAreClearedUnlessDecided(t *testing.T) {
	s := startService(t)
	overdue := func(record connect.Record) connect.Token {
		sink := s.open(byMerge)
		sink.mustWrite(change(0, 9, 9))
		task := sink.SinkTask.(*mergeTask)
		deadline := task.stage.deadline
		task.stage.deadline = time.Now().Add(-time.Hour)
		sink.mustWrite(record)
		task.stage.deadline = deadline
		return sink.prepare()
	}
	overdue(change(1, 1, 1))
	decided := overdue(change(2, 2, 1))
	sink := s.open(byMerge)
	sink.decided = []connect.Token{decided}
	sink.store(change(3, 3, 1))
	s.expectStaged("d", 3)
	sink.mustPublish(decided)
	s.expectStatuses("d.t", [2]int{2, 1}, [2]int{3, 1}, [2]int{9, 9})
}

func TestAwkwardNamesStayNames(t *testing.T) {
	s := startService(t)
	record := change(0, 1, 1)
	record.Topic, record.Origin.Topic = "select -- 注文", "'; --"
	record.Value = typed(`{"field":"from' = 1 --","type":"string"}`, `{"from' = 1 --":"'"}`)
	s.open(byMerge.with(props{"kafkaKeyFieldName": "order", "realTimeViewSuffix": "_now"})).store(record)
	s.expect("SELECT * FROM d.`select -- 注文_now`", `{"from' = 1 --":"'","order":{"id":1}}`)
}

func TestAdmittingASchemalessKeyAllocatesNothing(t *testing.T) {
	c := &config{upsert: true, keyColumn: "k", partitionColumn: "created-at"}
	c.rows.SanitizeNames = true
	m := &mergeMapping{recordColumns: newRecordColumns(c), stage: new(jobStage)}
	to := &table{meta: &bq.TableMetadata{Schema: bq.Schema{
		{Name: "k", Type: bq.RecordFieldType, Schema: bq.Schema{{Name: "id", Type: bq.IntegerFieldType}}},
	}}}
	record := change(0, 1, 1)
	record.Key = schemaless(`{"id":1}`)
	d := &draft{record: &record}
	if err := m.draft(t.Context(), d.record, d); err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(100, func() {
		if err := m.admitKey(to, d); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("got %v allocations for each record, want none", allocations)
	}
}
