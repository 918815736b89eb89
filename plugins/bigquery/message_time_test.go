package bigquery

import (
	"errors"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	bqstandin "github.com/lockstep/lockstep/internal/standin/bigquery"
)

var byMessageTime = props{"bigQueryMessageTimePartitioning": "true"}

func (s *service) expectOnDay(day time.Time, want ...string) {
	s.t.Helper()
	s.expect("SELECT n FROM d.t WHERE _PARTITIONTIME = TIMESTAMP '"+day.UTC().Format(time.DateOnly)+"'", want...)
}

func TestMessageTimeByDecorator(t *testing.T) {
	for _, mode := range []props{appendModes["insertAll"], appendModes["default stream"]} {
		s := startService(t)
		sink := s.open(mode.with(byMessageTime))
		records := numbered(0, 1, 2, 3)
		records[0].Timestamp, records[1].Timestamp, records[3].Timestamp = time.Now().AddDate(0, 0, -3), time.Now().AddDate(0, 0, -40), time.Time{}
		sink.storeAllBut(1, "31 days back", records[:3]...)
		sink.storeAllBut(0, "no timestamp", records[3])
		s.Advance(2 * time.Hour) // Rows in the streaming buffer show no partition.
		s.expectOnDay(records[0].Timestamp, `{"n":0}`)
		s.expectNumbers(0, 2)

		s.create("flat", &bq.TableMetadata{Schema: bq.Schema{{Name: "n", Type: "INTEGER"}}})
		expectFatal(t, sink.write(recordAt("flat", 0, records[0].Value)), "Cannot use decorator syntax")
	}
}

func TestMessageTimeExactlyOnce(t *testing.T) {
	for _, mode := range []props{exactlyOnce, {"useStorageWriteApi": "true", "enableBatchMode": "true", "kafkaKeyFieldName": "k"}} {
		s := startService(t)
		sink := s.open(mode.with(byMessageTime))
		records := numbered(0, 1, 2, 3)
		for i := range records {
			records[i].Key = typed(fieldID, `{"id":1}`)
		}
		records[0].Timestamp, records[1].Timestamp, records[3].Timestamp = time.Now().AddDate(0, 0, -3), time.Now().AddDate(0, 0, -40), time.Time{}
		s.inject(1, bqstandin.Append, bqstandin.After, bqstandin.Drop())
		token := sink.stage(records[:3]...)
		s.expectNumbers()
		sink.mustPublish(token)
		s.open(nil).mustPublish(token)
		sink.storeAllBut(0, "no timestamp", records[3])
		s.expectOnDay(records[0].Timestamp, `{"n":0}`)
		s.expectOnDay(records[1].Timestamp, `{"n":1}`)
		s.expectNumbers(0, 1, 2)

		s.create("flat", &bq.TableMetadata{Schema: bq.Schema{{Name: "n", Type: "INTEGER"}}})
		expectFatal(t, sink.write(recordAt("flat", 0, records[0].Value)), "partitioned by the day of ingestion")
	}
}

func TestAStageEndsBeforeItsJobWouldChangeTooManyDays(t *testing.T) {
	sink := startService(t).open(exactlyOnce.with(byMessageTime))
	daysBack := func(first, count int64) (records []connect.Record) {
		for back := first; back < first+count; back++ {
			record := numbered(back)[0]
			record.Timestamp = time.Date(2020, 1, 1-int(back), 0, 0, 0, 0, time.UTC)
			records = append(records, record)
		}
		return records
	}
	sink.mustWrite(daysBack(0, 3999)...)
	sink.mustWrite(daysBack(3998, 2)...)
	if err := sink.write(daysBack(4000, 1)...); !errors.Is(err, connect.ErrStageFull) {
		t.Fatalf("the day after 4,000 others got %v", err)
	}
	sink.prepare()
	sink.mustWrite(daysBack(4000, 1)...)
}

func TestMessageTimeBesideAnExactLoad(t *testing.T) {
	s := startService(t)
	sink := s.open(exactlyOnce.with(loading).with(byMessageTime))
	sink.store(numbered(0)...)
	s.expectNumbers(0)
	expectFatal(t, sink.write(recordAt("u", 0, typed(fieldN, `{"n":0}`))), "a connector of its own")
}
