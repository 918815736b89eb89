//go:build e2e

package payments

import (
	"context"
	"strconv"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

// In a journal, a payment that is written twice has two rows.
const (
	laxJournalDDL = "CREATE TABLE book (id INT64, account STRING(MAX), kafka_topic STRING(MAX), kafka_partition INT64, kafka_offset INT64) " +
		"PRIMARY KEY (kafka_topic, kafka_partition, kafka_offset)"
	journalDDL = "CREATE TABLE book (id INT64, account STRING(MAX), booked TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (id, booked)"
)

// bank is the Spanner sinks that follow the payments. Each has a database, since the emulator runs one transaction at a time in each.
type bank struct {
	t                             *testing.T
	journal, balances, laxJournal book
}

type book struct {
	*testbed.SpannerDatabase
	connector testbed.Connector
}

func newBank(t *testing.T) *bank {
	spanner, err := bed.StartSpanner(t.Context())
	must(t, err)
	t.Cleanup(spanner.Kill)
	open := func(name, ddl string, config props) book {
		database, err := spanner.CreateSpannerDatabase(t.Context(), ddl)
		must(t, err)
		common := props{"table.name.format": "book", "pk.mode": "record_value", "consumer.override.isolation.level": "read_committed"}
		return book{database, testbed.Connector{Name: name, Config: database.SinkConfig().With(common).With(config)}}
	}
	exactly := props{"topics": exact, "delivery.guarantee": "exactly_once"}
	return &bank{
		t:       t,
		journal: open("journal", journalDDL, exactly.With(props{"insert.mode": "insert", "commit.timestamp.column": "booked"})),
		// Each account's row has its last payment.
		balances:   open("balances", "CREATE TABLE book (id INT64, account STRING(MAX)) PRIMARY KEY (account)", exactly),
		laxJournal: open("lax-journal", laxJournalDDL, props{"topics": control, "pk.mode": "kafka", "delivery.guarantee": "at_least_once"}),
	}
}

func (b *bank) books() []book { return []book{b.journal, b.balances, b.laxJournal} }

func (b *bank) deploy(worker *testbed.Worker, tasks int) {
	for _, book := range b.books() {
		put(b.t, worker, book.connector.Name, book.connector.Config.With(props{"tasks.max": strconv.Itoa(tasks)}))
	}
}

type tally struct{ rows, missing, doubled, stale int }

func (t tally) damaged() bool { return t.missing+t.doubled+t.stale > 0 }

// audit reads each table once its sink has passed the end of its topic.
func (b *bank) audit(kafka *testbed.KafkaServer, worker *testbed.Worker, payments int) (journal, balances, laxJournal tally) {
	for _, book := range b.books() {
		eventually(b.t, func(ctx context.Context) error {
			if err := worker.Failed(ctx, book.connector.Name); err != nil {
				return err
			}
			return kafka.Committed(ctx, book.connector.Group(), book.connector.Config["topics"])
		})
	}
	all, last := make(map[string]string), make(map[string]string)
	for id := range payments {
		all[strconv.Itoa(id)], last[accountOf(id)] = accountOf(id), strconv.Itoa(id)
	}
	return b.tally(b.journal, "id, account", all), b.tally(b.balances, "account, id", last), b.tally(b.laxJournal, "id, account", all)
}

// tally compares two columns with the second's due value for each of the first.
func (b *bank) tally(book book, columns string, want map[string]string) tally {
	rows, err := book.Query(b.t.Context(), "SELECT "+columns+" FROM book")
	must(b.t, err)
	t, seen := tally{rows: len(rows)}, make(map[string]bool)
	for _, row := range rows {
		switch key := row[0]; {
		case want[key] != row[1]:
			t.stale++
		case seen[key]:
			t.doubled++
		default:
			seen[key] = true
		}
	}
	t.missing = len(want) - len(seen)
	return t
}
