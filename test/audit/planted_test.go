//go:build e2e

package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

// An order has a field of every type, most with a value that a destination gives back in another spelling.
const (
	orderKeySchema = `{"type":"struct","fields":[{"field":"id","type":"int64"}]}`
	orderSchema    = `{"type":"struct","fields":[{"field":"id","type":"int64"},{"field":"n","type":"int64"},
		{"field":"big","type":"int64"},{"field":"ratio","type":"float"},{"field":"price","type":"double"},{"field":"paid","type":"boolean"},
		{"field":"label","type":"string"},{"field":"blank","type":"string"},{"field":"remark","type":"string","optional":true},{"field":"raw","type":"bytes"},
		{"field":"amount","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3"}},
		{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
		{"field":"clock","type":"int32","name":"org.apache.kafka.connect.data.Time"},
		{"field":"placed","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
		{"field":"tags","type":"array","items":{"type":"string"}},{"field":"none","type":"array","items":{"type":"int32"}},
		{"field":"stock","type":"map","keys":{"type":"string"},"values":{"type":"double"}},
		{"field":"address","type":"struct","fields":[{"field":"zip","type":"int32"},{"field":"city","type":"string","optional":true}]}]}`
	orderPayload = `{"id":%d,"n":%d,"big":9007199254740993,"ratio":0.1,"price":1e21,"paid":true,"label":"é <\"\n\u2028","blank":"","remark":null,
		"raw":"AP8=","amount":"MNQ=","day":19000,"clock":3600500,"placed":1700000000120,"tags":["b","a"],"none":[],
		"stock":{"z":1.0,"a":2.5},"address":{"zip":7,"city":null}}`
)

var withSchemas = props{
	"key.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter": "org.apache.kafka.connect.json.JsonConverter",
}

func order(id, n int) *kgo.Record {
	r := cancellation(id)
	r.Value = testbed.Envelope(orderSchema, fmt.Appendf(nil, orderPayload, id, n))
	return r
}

func cancellation(id int) *kgo.Record {
	return &kgo.Record{Partition: int32(id % partitions), Key: testbed.Envelope(orderKeySchema, fmt.Appendf(nil, `{"id":%d}`, id))}
}

// A sink is a way to configure a connector, and to tamper with what it writes.
type sink struct {
	// replaces says that a value takes the place of its key's row, and deletes that a tombstone removes that.
	replaces, deletes bool
	// clone stores a copy of the one row that has n. If as is not nil, the copy claims to be of that
	// record. It is nil if the destination can hold no copy.
	clone func(t *testing.T, n int, as *kgo.Record)
}

// findsWhatIsPlanted takes a sink from a clean destination, through records in flight, to a fault of each kind.
func (s sink) findsWhatIsPlanted(t *testing.T, p *pipeline) {
	const orders = 8
	var first []*kgo.Record
	for id := range orders {
		first = append(first, order(id, id))
	}
	p.send(t, first...)
	p.send(t, order(0, 100), cancellation(1), cancellation(2), order(2, 102))
	p.deliver(t)
	want := counts{"judged": orders + 4}
	if !s.deletes {
		want = counts{"judged": orders + 2, "passed_over": 2}
	}
	p.expect(t, want)

	p.stop(t)
	lost, update, deletion := order(orders, orders), order(3, 103), cancellation(4)
	p.send(t, lost, update, deletion)
	overtaken := count(s.replaces) + count(s.deletes)
	p.expect(t, counts{"judged": want["judged"] - overtaken, "passed_over": want["passed_over"], "in_flight": 3, "overtaken": overtaken})

	p.lose(t)
	if s.clone != nil {
		s.clone(t, 5, nil)
	}
	if !s.replaces {
		s.clone(t, 3, update)
	}
	got := p.expect(t, counts{
		"judged": want["judged"] + 2 + count(s.deletes), "passed_over": want["passed_over"] + count(!s.deletes),
		"missing": 1, "doubled": count(s.clone != nil), "stale": 1 + count(s.deletes),
	})
	got.Missing.mustName(t, lost)
	if got.Stale.mustName(t, update); s.deletes {
		got.Stale.mustName(t, deletion)
	}
	if s.clone != nil {
		got.Doubled.mustName(t, first[5])
	}
	if !strings.Contains(fmt.Sprint(got.Stale.Examples), "the row differs in n}") {
		t.Errorf("no example blames the field n alone: %+v", got.Stale.Examples)
	}
}

// countsByContent is for a sink whose rows do not say which records they are of.
func (p *pipeline) countsByContent(t *testing.T, clone func(n int)) {
	p.send(t, order(1, 1), order(1, 1), order(2, 2))
	p.deliver(t)
	p.expect(t, counts{"judged": 3})
	p.stop(t)
	lost := order(1, 1)
	p.send(t, lost)
	p.lose(t)
	clone(2)
	p.expect(t, counts{"judged": 4, "missing": 1, "doubled": 1}).Missing.mustName(t, lost)
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
