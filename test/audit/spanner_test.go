//go:build e2e

package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestSpanner(t *testing.T) {
	c := newCluster(t)
	emulator, err := bed.StartSpanner(t.Context())
	must(t, err)
	emulator.KillAfter(t)
	start := func(t *testing.T, config props, ddl ...string) (*pipeline, *testbed.SpannerDatabase) {
		db, err := emulator.CreateSpannerDatabase(t.Context(), ddl...)
		must(t, err)
		p := c.newPipeline(t)
		p.configure(db.SinkConfig(), props{"table.name.format": "orders", "auto.create": "true", "auto.evolve": "true"}, config)
		return p, db
	}
	keyed := func(config props) func(*testing.T) {
		return func(t *testing.T) {
			// The audit must leave a default alone, also in a row that was deleted and made anew.
			p, _ := start(t, withSchemas.With(config), "CREATE TABLE orders (ID INT64, seen STRING(MAX) DEFAULT ('no')) PRIMARY KEY (ID)")
			sink{replaces: true, deletes: true}.findsWhatIsPlanted(t, p)
		}
	}
	journal := exactlyOnce.With(props{"insert.mode": "insert", "commit.timestamp.column": "t", "delete.enabled": "false"})
	const stamp = "t TIMESTAMP OPTIONS (allow_commit_timestamp = true)"
	testbed.Together(t, map[string]func(*testing.T){
		"upsert":         keyed(props{"delivery.guarantee": "at_least_once"}),
		"fenced replace": keyed(exactlyOnce.With(props{"insert.mode": "replace", "commit.timestamp.column": "t"})),
		"journal": func(t *testing.T) {
			p, db := start(t, withSchemas.With(journal).With(props{"pk.mode": "kafka"}),
				"CREATE TABLE orders (kafka_topic STRING(MAX), kafka_partition INT64, kafka_offset INT64, "+stamp+") PRIMARY KEY (kafka_topic, kafka_partition, kafka_offset, t)")
			sink{clone: func(t *testing.T, n int, as *kgo.Record) {
				const same = "kafka_topic, kafka_partition, id, n, big, ratio, price, paid, label, blank, raw, amount, day, clock, placed, tags, none, stock, address"
				offset := "kafka_offset"
				if as != nil {
					offset = fmt.Sprint(as.Offset)
				}
				must(t, db.Update(t.Context(), fmt.Sprintf(
					"INSERT INTO orders (%s, kafka_offset, t) SELECT %[1]s, %s, TIMESTAMP '2020-01-01' FROM orders WHERE n = %d", same, offset, n)))
			}}.findsWhatIsPlanted(t, p)
		},
		"changed values": func(t *testing.T) {
			p, db := start(t, withSchemas, "CREATE TABLE orders (id INT64) PRIMARY KEY (id)")
			const schema = `{"type":"struct","fields":[{"field":"body","type":"string"},
				{"field":"closes","type":"int64","name":"io.debezium.time.MicroTime"},
				{"field":"share","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"20"}},
				{"field":"doc","type":"string","name":"io.debezium.data.Json"}]}`
			change := func(id int, body string) *kgo.Record {
				r := cancellation(id)
				r.Value = testbed.Envelope(schema, fmt.Appendf(nil,
					`{"body":%q,"closes":86400000000,"share":0.33333333333333333333,"doc":"{\"n\":9007199254740993}"}`, body))
				return r
			}
			var last []*kgo.Record
			for id := range 4 {
				last = append(last, change(id, "__debezium_unavailable_value"))
				p.send(t, change(id, "long"), last[id])
			}
			p.deliver(t)
			p.expect(t, counts{"judged": 8})
			for id, loss := range []string{
				"body = '__debezium_unavailable_value'", "closes = '00:00:00'", "share = '0.3333333333333333'", `doc = JSON '{"n":9007199254740992}'`,
			} {
				must(t, db.Update(t.Context(), fmt.Sprintf("UPDATE orders SET %s WHERE id = %d", loss, id)))
			}
			p.expect(t, counts{"judged": 8, "stale": 4}).Stale.mustName(t, last...)
		},
		"repair": func(t *testing.T) {
			p, db := start(t, nil, "CREATE TABLE orders (id INT64, a INT64, b INT64) PRIMARY KEY (id)")
			p.send(t, plain(1, `{"a":1}`), plain(3, `{"a":3}`), plain(1, `{"b":2}`), plain(5, `{"a":5}`))
			p.deliver(t)
			must(t, db.Update(t.Context(), "DELETE FROM orders WHERE id = 1"))
			must(t, db.Update(t.Context(), "UPDATE orders SET a = 0 WHERE id = 5"))
			run(t, auditCommand(t, "--url", p.worker.URL, "--repair", "--yes", "--json", p.Name)).expect(t, counts{"judged": 4})
			rows, err := db.Query(t.Context(), "SELECT id, a, IFNULL(b, 0) FROM orders ORDER BY id")
			if got := fmt.Sprint(rows); err != nil || got != "[[1 1 2] [3 3 0] [5 5 0]]" {
				t.Errorf("got %s, %v", got, err)
			}
		},
		"two keys on one row": func(t *testing.T) {
			p, _ := start(t, nil, "CREATE TABLE orders (id INT64, n INT64) PRIMARY KEY (id)")
			p.send(t, plain(7, `{"n":1}`), &kgo.Record{Partition: 1, Key: []byte("007"), Value: []byte(`{"n":2}`)})
			p.deliver(t)
			p.expect(t, counts{"judged": 2, "missing": 1})
		},
		"nothing to match on": func(t *testing.T) {
			p, _ := start(t, journal, "CREATE TABLE orders (id INT64, n INT64, "+stamp+") PRIMARY KEY (id, t)")
			p.send(t, plain(1, `{"n":1}`))
			p.run(t, writeProperties(t, p.Config)).mustFailWith(t, "pk.mode=kafka would")
		},
		"partial and large rows": func(t *testing.T) {
			p, db := start(t, nil, "CREATE TABLE orders (id INT64, a STRING(MAX), list ARRAY<STRING(MAX)>, doc JSON, amount NUMERIC) PRIMARY KEY (id)")
			long := strings.Repeat("é", 200_000) // Several of these make Spanner send values in chunks.
			for id := range 6 {
				p.send(t, plain(id, fmt.Sprintf(`{"a":%q}`, long)), plain(id, fmt.Sprintf(`{"list":[%q,null,%[1]q]}`, long)))
			}
			last := plain(1, `{"doc":{"z":1.50,"a":[]},"amount":"01.2500"}`)
			p.send(t, last)
			p.deliver(t)
			p.expect(t, counts{"judged": 13})
			must(t, db.Update(t.Context(), "UPDATE orders SET a = NULL WHERE id = 1"))
			p.expect(t, counts{"judged": 13, "stale": 1}).Stale.mustName(t, last)
		},
	})
}
