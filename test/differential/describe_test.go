//go:build e2e

package differential

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

// describeRecord writes all that a record holds, as java/Driver.java does. Only the order of a map's entries is left out.
func describeRecord(ctx context.Context, r connect.Record) (text string, err error) {
	timestamp := "null"
	if !r.Timestamp.IsZero() {
		timestamp = strconv.FormatInt(r.Timestamp.UnixMilli(), 10)
	}
	partition := "null"
	if r.HasPartition {
		partition = strconv.Itoa(int(r.Partition))
	}
	text = fmt.Sprintf("topic %s %s %s", r.Topic, partition, timestamp)
	if r.Truncation {
		text += " truncation"
	}
	add := func(label string, data connect.Data) {
		schema, value, decodeErr := data.Decode(ctx)
		if text += "\n" + label + " " + describeSchema(schema) + " = " + describeValue(value); err == nil {
			err = decodeErr
		}
	}
	add("key", r.Key)
	add("value", r.Value)
	for _, h := range r.Headers {
		add("header "+h.Key, h.Value)
	}
	return text, err
}

func describeSchema(s *connect.Schema) string {
	if s == nil {
		return "schemaless"
	}
	var text strings.Builder
	add := func(present bool, parts ...string) {
		if present {
			text.WriteString(strings.Join(parts, ""))
		}
	}
	add(true, s.Type.String())
	add(s.Optional, "?")
	add(s.Name != "", " name:", s.Name)
	add(s.Version != 0, " version:", strconv.Itoa(int(s.Version)))
	add(s.Doc != "", " doc:", s.Doc)
	add(true, slices.Sorted(slices.Values(each(s.Parameters, func(p connect.Parameter) string { return " " + p.Name + ":" + p.Value })))...)
	add(!s.Default.IsNull(), " default:", describeValue(s.Default))
	add(s.Type == connect.TypeArray, "<", describeSchema(s.Elem), ">")
	add(s.Type == connect.TypeMap, "<", describeSchema(s.Key), ", ", describeSchema(s.Elem), ">")
	fields := each(s.Fields, func(f connect.Field) string { return f.Name + " " + describeSchema(f.Schema) })
	add(s.Type == connect.TypeStruct, "{", strings.Join(fields, ", "), "}")
	return text.String()
}

func describeValue(v connect.Value) string {
	switch typ := v.Type(); typ {
	case connect.TypeNull:
		return "null"
	case connect.TypeBoolean:
		return strconv.FormatBool(v.Bool())
	case connect.TypeFloat32, connect.TypeFloat64:
		switch {
		case math.IsNaN(v.Float()):
			return typ.String() + " NaN"
		case typ == connect.TypeFloat32:
			return fmt.Sprintf("%v %x", typ, math.Float32bits(float32(v.Float())))
		}
		return fmt.Sprintf("%v %x", typ, math.Float64bits(v.Float()))
	case connect.TypeString:
		return `"` + v.Text() + `"`
	case connect.TypeBytes:
		return fmt.Sprintf("BYTES %x", v.Bytes())
	case connect.TypeArray:
		return "[" + strings.Join(each(v.Elems(), describeValue), ", ") + "]"
	case connect.TypeMap:
		entries := each(v.Entries(), func(e connect.Entry) string { return describeValue(e.Key) + ": " + describeValue(e.Value) })
		return "{" + strings.Join(slices.Sorted(slices.Values(entries)), ", ") + "}"
	case connect.TypeStruct:
		return "(" + strings.Join(each(v.Fields(), describeValue), ", ") + ")"
	default:
		return fmt.Sprintf("%v %d", typ, v.Int())
	}
}

func each[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
