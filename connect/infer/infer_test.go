package infer_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

type values = []connect.Value

var (
	null, ten, text = connect.Value{}, connect.Int64Value(10), connect.StringValue("10")
	array, number   = connect.ArrayValue, connect.NumberValue
)

func object(name string, v connect.Value) connect.Value {
	return connect.MapValue(connect.Entry{Key: connect.StringValue(name), Value: v})
}

func fieldOf(all values) *infer.Sample {
	s := new(infer.Sample)
	for _, v := range all {
		s.AddField(v, nil)
	}
	return s
}

func TestTheKindIsTheSameInAnyOrder(t *testing.T) {
	for i, c := range []struct {
		values values
		want   infer.Kind
	}{
		{values{null, array(), connect.MapValue(), object("a", array())}, infer.Nothing},
		{values{ten, null, number("10.5"), array()}, infer.Number},
		{values{text, connect.MapValue()}, infer.String},
		{values{ten, text, ten}, infer.Mixed},
		{values{array(), array(null)}, infer.Array},
		{values{array(), object("a", ten)}, infer.Object},
		{values{array(ten), object("a", ten)}, infer.Mixed},
		{values{connect.MillisValue(connect.LogicalDate, 0)}, infer.Date},
		{values{connect.MillisValue(connect.LogicalTimestamp, 0), ten}, infer.Mixed},
		{values{connect.MapValue(connect.Entry{Key: ten, Value: ten})}, infer.Mixed},
	} {
		for turn := range c.values {
			if got := fieldOf(slices.Concat(c.values[turn:], c.values[:turn])).Kind; got != c.want {
				t.Errorf("case %d from value %d on: got kind %d, want %d", i, turn, got, c.want)
			}
		}
	}
}

func TestNumbersNeedTheirWidestDigits(t *testing.T) {
	for i, c := range []struct {
		values values
		want   infer.Numbers
	}{
		{values{ten, number("1e3"), connect.Int64Value(math.MinInt64)}, infer.Numbers{WholeDigits: 19}},
		{values{number("0.125"), ten}, infer.Numbers{WholeDigits: 2, Scale: 3, NotInteger: true}},
		{values{number("99999999999999.9999"), ten}, infer.Numbers{WholeDigits: 14, Scale: 4, NotInteger: true, Wide: true}},
		{values{connect.Float64Value(math.NaN())}, infer.Numbers{NotInteger: true, NotFinite: true}},
	} {
		if got := fieldOf(c.values).Numbers; got != c.want {
			t.Errorf("case %d: got %+v, want %+v", i, got, c.want)
		}
	}
}

func TestFieldsOfOneColumnShareAMember(t *testing.T) {
	var s infer.Sample
	for _, v := range (values{object("a.b", array(ten)), object("A_B", array(null, array())), object("c", null)}) {
		s.Add(v, strings.NewReplacer(".", "_").Replace)
	}
	m := s.Member("A_b")
	if len(s.Members) != 2 || s.Objects != 3 || m.Name != "a_b" || m.Field != "a.b" || !m.Shared || m.Count != 2 || m.Elem.Kind != infer.Mixed || !m.Elem.HasNull {
		t.Errorf("got %+v with %+v", s, m)
	}

	for i := range infer.MaxMembers {
		s.Add(object(strconv.Itoa(i), ten), nil)
	}
	if len(s.Members) != infer.MaxMembers {
		t.Errorf("the sample keeps %d names", len(s.Members))
	}
}

func TestParsePins(t *testing.T) {
	for list, want := range map[string]string{
		"":                        "map[] <nil>",
		"A.b : date, x:y:STRING,": "map[a.b:DATE x:y:STRING] <nil>",
		"a":                       "column:TYPE",
		":DATE":                   "column:TYPE",
		"a:TEXT":                  "one of [DATE STRING]",
		"a:DATE,A:DATE":           "twice",
	} {
		if got := fmt.Sprintln(infer.ParsePins(list, "DATE", "STRING")); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", list, got, want)
		}
	}
}
