package bigquery

import (
	"errors"
	"fmt"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

func TestLostAppendIsResolvedByItsOffset(t *testing.T) {
	for name, c := range map[string]struct {
		phase bqstandin.Phase
		fault bqstandin.Fault
	}{
		"request lost":  {bqstandin.Before, bqstandin.Drop()},
		"reply lost":    {bqstandin.After, bqstandin.Drop()},
		"false failure": {bqstandin.After, bqstandin.Refuse(bqstandin.Unavailable())},
	} {
		t.Run(name, func(t *testing.T) {
			s := startService(t)
			sink := s.open(exactlyOnce)
			sink.store(numbered(0)...)
			s.inject(appendAttempts-1, bqstandin.Append, c.phase, c.fault)
			sink.store(numbered(1, 2)...)
			sink.store(numbered(3)...)
			s.expectNumbers(0, 1, 2, 3)
			if streams := s.Streams(); len(streams) != 1 {
				t.Errorf("three stages took the streams %v", streams)
			}
		})
	}
}

func TestAppendInDoubtLosesTheStage(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce)
	sink.mustWrite(numbered(0)...)
	decided := sink.prepare()
	s.inject(appendAttempts, bqstandin.Append, bqstandin.After, bqstandin.Drop())
	if err := sink.write(numbered(1)...); !connect.IsUnknown(err) {
		t.Fatalf("got %v", err)
	}
	if token, err := sink.SinkTask.(connect.TwoPhaseTask).Prepare(t.Context()); !connect.IsUnknown(err) {
		t.Fatalf("a stage in doubt was prepared: %q, %v", token, err)
	}
	sink.discard()
	sink.mustPublish(decided)
	sink.store(numbered(1)...)
	s.expectNumbers(0, 1)
}

func TestAnyTaskPublishesAnyNumberOfTimes(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce)
	sink.mustWrite(numbered(0)...)
	first := sink.prepare()
	sink.mustWrite(numbered(1)...)
	s.expectNumbers()

	successor := s.open(props{"defaultDataset": "elsewhere"})
	s.inject(1, bqstandin.Flush, bqstandin.After, bqstandin.Drop())
	if err := successor.publish(first); !connect.IsPassing(err) {
		t.Fatalf("got %v", err)
	}
	successor.mustPublish(first)
	s.expectNumbers(0)
	sink.commit()
	successor.mustPublish(first)
	s.expectNumbers(0, 1)
}

func TestExpiredStream(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce)
	sink.store(numbered(0)...)
	s.ExpireStream(s.Streams()[0])
	if err := sink.write(numbered(1)...); !isWaitedOut(err) || connect.IsUnknown(err) {
		t.Fatalf("with nothing staged, got %v", err)
	}

	sink.mustWrite(numbered(1)...)
	s.ExpireStream(s.Streams()[0])
	if err := sink.write(numbered(2)...); !connect.IsUnknown(err) {
		t.Fatalf("with a row staged, got %v", err)
	}
	sink.discard()

	sink.mustWrite(numbered(1, 2)...)
	token := sink.prepare()
	s.ExpireStream(s.Streams()[0])
	expectFatal(t, sink.publish(token), "kafka-consumer-groups.sh")
}

func TestAppendToAStreamThatTheServiceHasEnded(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce)
	sink.store(numbered(0)...)
	s.FinalizeStream(s.Streams()[0])
	if err := sink.write(numbered(1)...); !isWaitedOut(err) || connect.IsUnknown(err) {
		t.Fatalf("with nothing staged, got %v", err)
	}
	for _, end := range []func(string){s.FinalizeStream, s.TruncateStream} {
		sink.mustWrite(numbered(1)...)
		for _, stream := range s.Streams() {
			end(stream)
		}
		if err := sink.write(numbered(2)...); !connect.IsUnknown(err) {
			t.Fatalf("with a row staged, got %v", err)
		}
		sink.discard()
	}
	sink.store(numbered(1, 2)...)
	s.expectNumbers(0, 1, 2)
}

// writeAgain writes records as the runtime does after a Publish that has given up.
func (s *sink) writeAgain(outcome error, records ...connect.Record) {
	s.t.Helper()
	refusal, ok := errors.AsType[*connect.UnpublishableError](outcome)
	if !ok {
		s.t.Fatalf("got %v", outcome)
	}
	s.discard()
	batch := &connect.Batch{Records: records}
	for _, record := range records {
		batch.Replays = append(batch.Replays, connect.Replay{TopicPartition: record.Origin.TopicPartition, End: record.Origin.Offset + 1, Note: refusal.Note})
	}
	if err := s.Write(s.t.Context(), batch); err != nil {
		s.t.Fatal(err)
	}
	s.commit()
}

func TestFlushOfAStreamThatTheServiceHasEnded(t *testing.T) {
	records := func() []connect.Record { return append(numbered(0), recordAt("u", 0, typed(fieldN, `{"n":9}`))) }
	const both = "SELECT n FROM d.t UNION ALL SELECT n FROM d.u"
	t.Run("cut short", func(t *testing.T) {
		for _, mode := range []props{exactlyOnce, exactlyOnce.with(loading).with(props{"enableBatchLoad": "u"})} {
			s := startService(t)
			token := s.open(mode).stage(records()...)
			s.TruncateStream(s.Streams()[0])
			successor := s.open(mode)
			successor.writeAgain(successor.publish(token), records()...)
			s.expect(both, `{"n":0}`, `{"n":9}`)
		}
	})
	t.Run("finalized before any flush", func(t *testing.T) {
		s := startService(t)
		sink := s.open(exactlyOnce)
		token := sink.stage(records()...)
		s.FinalizeStream(s.Streams()[0])
		sink.writeAgain(sink.publish(token), records()...)
		s.expect(both, `{"n":0}`, `{"n":9}`)
	})
	t.Run("finalized after a flush that was turned away", func(t *testing.T) {
		s := startService(t)
		sink := s.open(exactlyOnce)
		token := sink.stage(numbered(0)...)
		s.inject(1, bqstandin.Flush, bqstandin.Before, bqstandin.Refuse(bqstandin.RateLimited()))
		if err := sink.publish(token); !connect.IsPassing(err) {
			t.Fatalf("got %v", err)
		}
		s.FinalizeStream(s.Streams()[0])
		sink.writeAgain(sink.publish(token), numbered(0)...)
		s.expectNumbers(0)
	})
	t.Run("finalized after a flush in doubt", func(t *testing.T) {
		s := startService(t)
		sink := s.open(exactlyOnce)
		token := sink.stage(numbered(0)...)
		s.inject(1, bqstandin.Flush, bqstandin.After, bqstandin.Drop())
		if err := sink.publish(token); !connect.IsPassing(err) {
			t.Fatalf("got %v", err)
		}
		s.FinalizeStream(s.Streams()[0])
		expectFatal(t, sink.publish(token), "kafka-consumer-groups.sh")
	})
	t.Run("finalized after another task's turn", func(t *testing.T) {
		s := startService(t)
		sink := s.open(exactlyOnce)
		token := sink.stage(numbered(0)...)
		sink.discard()
		s.open(exactlyOnce).mustPublish(token)
		s.FinalizeStream(s.Streams()[0])
		expectFatal(t, sink.publish(token), "kafka-consumer-groups.sh")
	})
}

func TestFlushWaitsForATruncatedTable(t *testing.T) {
	s := startServiceWith(t, bqstandin.Options{MetadataLag: 5 * time.Minute})
	s.SetTime(time.Now().Add(-time.Hour))
	s.create("t", &bq.TableMetadata{Schema: bq.Schema{{Name: "n", Type: "INTEGER"}}})
	s.SetTime(time.Now())
	sink := s.open(exactlyOnce)
	token := sink.stage(numbered(0)...)
	s.run("TRUNCATE TABLE d.t")
	if err := sink.publish(token); !connect.IsPassing(err) {
		t.Fatalf("got %v", err)
	}
	s.Advance(6 * time.Minute)
	sink.mustPublish(token)
	s.expectNumbers(0)
}

// The service may deny the first flush to a new table, though it has taken the rows.
func TestDeniedFlush(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce)
	token := sink.stage(numbered(0)...)
	s.inject(1, bqstandin.Flush, bqstandin.Before, bqstandin.Refuse(bqstandin.AccessDenied()))
	if err := sink.publish(token); !connect.IsPassing(err) {
		t.Fatalf("for a new table, got %v", err)
	}
	s.AllowStreaming("d", false)
	expectFatal(t, sink.publish(token), "lack bigquery.tables.updateData")
	s.AllowStreaming("d", true)
	sink.mustPublish(token)
	s.expectNumbers(0)

	s.SetTime(time.Now().Add(-time.Hour))
	token = sink.stage(recordAt("old", 0, typed(fieldN, `{"n":0}`)))
	s.inject(1, bqstandin.Flush, bqstandin.Before, bqstandin.Refuse(bqstandin.AccessDenied()))
	expectFatal(t, sink.publish(token), "has expired")
}

func TestAStageTakesAnyNumberOfTables(t *testing.T) {
	const tables = 120
	s := startService(t)
	sink := s.open(exactlyOnce)
	for n := range tables {
		sink.mustWrite(append(numbered(int64(n)), recordAt(fmt.Sprint("table", n), 0, typed(fieldN, `{"n":0}`)))...)
	}
	sink.commit()
	s.expect("SELECT COUNT(*) AS staged FROM d.t", fmt.Sprintf(`{"staged":%d}`, tables))
	s.expect(fmt.Sprint("SELECT n FROM d.table", tables-1), `{"n":0}`)
}

func TestTokenOfALaterRelease(t *testing.T) {
	sink := startService(t).open(nil)
	for _, token := range []connect.Token{`{"v":2,"parts":[]}`, `{"v":1,"parts":[{"teleport":{}}]}`, `{"v":1,"parts":[{}]}`, `?`} {
		expectFatal(t, sink.publish(token), "token")
	}
}
