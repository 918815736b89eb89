package connect_test

import (
	"math"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

func entry(key string, value connect.Value) connect.Entry {
	return connect.Entry{Key: connect.StringValue(key), Value: value}
}

var one, two = connect.Int64Value(1), connect.Int64Value(2)

func TestValueKeepsWhatItIsGiven(t *testing.T) {
	for name, ok := range map[string]bool{
		"bool":          connect.BoolValue(true).Bool() && !connect.BoolValue(false).Bool(),
		"int8":          connect.Int8Value(math.MinInt8).Int() == math.MinInt8,
		"int16":         connect.Int16Value(math.MinInt16).Int() == math.MinInt16,
		"int32":         connect.Int32Value(math.MinInt32).Int() == math.MinInt32,
		"int64":         connect.Int64Value(math.MaxInt64).Int() == math.MaxInt64,
		"float32":       float32(connect.Float32Value(0.1).Float()) == 0.1,
		"float64":       connect.Float64Value(0.1).Float() == 0.1,
		"string":        connect.StringValue("é").Text() == "é",
		"shared string": connect.SharedStringValue([]byte("é")).Text() == "é",
		"empty bytes":   connect.BytesValue(nil).Bytes() != nil && !connect.BytesValue(nil).IsNull(),
		"array":         connect.ArrayValue(one, two).Elems()[1].Equal(two),
		"struct":        connect.StructValue(one, two).Fields()[1].Equal(two),
		"lookup":        connect.MapValue(connect.Entry{Key: one}, entry("a", two)).Lookup("a").Equal(two),
		"failed lookup": connect.MapValue(entry("a", two)).Lookup("b").IsNull(),
	} {
		if !ok {
			t.Error(name)
		}
	}
}

func TestNullReadsAsZero(t *testing.T) {
	var null connect.Value
	if null.Bool() || null.Int() != 0 || null.Float() != 0 || null.Text() != "" ||
		null.Bytes() != nil || null.Elems() != nil || null.Entries() != nil || null.Fields() != nil {
		t.Error("null has content")
	}
}

func TestAppendingToAValuesSliceCopiesIt(t *testing.T) {
	buffer := []byte("ab")
	_ = append(connect.BytesValue(buffer[:1]).Bytes(), 'x')
	if string(buffer) != "ab" {
		t.Errorf("the neighbouring bytes became %s", buffer)
	}
}

func TestReadingAnotherTypePanics(t *testing.T) {
	defer func() {
		if err, _ := recover().(error); err == nil || err.Error() != "connect: a value of type STRING was read as ARRAY" {
			t.Errorf("got %v", err)
		}
	}()
	connect.StringValue("text").Elems()
}

func TestValueEqual(t *testing.T) {
	distinct := []connect.Value{
		{}, one, two, connect.Int32Value(1), connect.Float64Value(0), connect.Float64Value(math.Copysign(0, -1)),
		connect.Float64Value(math.NaN()), connect.StringValue("a"), connect.StringValue("b"), connect.BytesValue([]byte("a")),
		connect.BytesValue([]byte("b")), connect.ArrayValue(one, two), connect.ArrayValue(two, one), connect.StructValue(one, two),
		connect.MapValue(entry("a", one)), connect.MapValue(entry("a", two)), connect.MapValue(entry("b", one)),
	}
	for i, v := range distinct {
		for j, w := range distinct {
			if v.Equal(w) != (i == j) {
				t.Errorf("values %d and %d: equal is %t", i, j, v.Equal(w))
			}
		}
	}
	if !connect.MapValue(entry("a", one), entry("b", two)).Equal(connect.MapValue(entry("b", two), entry("a", one))) {
		t.Error("the order of a map's entries matters")
	}
}

func TestNumberValueKeepsDigitsOnlyWhereAFloatLosesThem(t *testing.T) {
	for text, long := range map[string]bool{
		"0.1": false, "0.0": false, "1.1000000000000000000": false, "1e23": false, "0.30000000000000004": false, "4.9e-324": true, "5e-324": true,
		"9007199254740993": true, "99999999999999.9999": true, "1e400": true, "1e-400": true, "0.10000000000000001": true,
	} {
		v := connect.NumberValue(text)
		written, _ := connect.AppendJSON(nil, nil, v, connect.JSONFormat{})
		if digits, ok := v.Digits(); ok != long || long && (digits != text || string(written) != text || v.Equal(connect.Float64Value(v.Float()))) {
			t.Errorf("%s has the digits %q, and is written as %s", text, digits, written)
		}
	}
}
