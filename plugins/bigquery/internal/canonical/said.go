package canonical

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/decimal"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/connect/logical"
)

// Reader spells what records say.
type Reader struct {
	// ColumnName returns the name of the column that a field goes to.
	ColumnName func(field string) string
	// TimestampUnit is what a plain number counts in a TIMESTAMP column.
	TimestampUnit time.Duration
	// InKey says that the values identify their row.
	InKey bool
	Losses
}

// Losses are those that the config asks for. Any other makes a row differ from its record.
type Losses struct {
	UnknownFields, ArrayNulls, SpecialFloats bool
	// ToFloat is rounding in a FLOAT column, and ToScale in one of decimals or JSON.
	ToFloat, ToScale             bool
	OutOfRangeTimes, Nanoseconds bool
}

// Field is a named value. Its Schema may be nil.
type Field struct {
	Name   string
	Schema *connect.Schema
	Value  connect.Value
}

// Fields returns those of a struct, or the entries of a map.
func Fields(s *connect.Schema, v connect.Value) []Field {
	var fields []Field
	switch {
	case v.Type() == connect.TypeMap:
		for _, entry := range v.Entries() {
			fields = append(fields, Field{string(javatext.Append(nil, nil, entry.Key)), elemOf(s), entry.Value})
		}
	case v.Type() == connect.TypeStruct && s != nil && len(s.Fields) == len(v.Fields()):
		for i, value := range v.Fields() {
			fields = append(fields, Field{s.Fields[i].Name, s.Fields[i].Schema, value})
		}
	}
	return fields
}

func elemOf(s *connect.Schema) *connect.Schema {
	if s == nil {
		return nil
	}
	return s.Elem
}

// Column returns the one that a field goes to. It is nil if there is none, which is an error if data would be lost.
func (r Reader) Column(columns bq.Schema, f Field) (*bq.FieldSchema, error) {
	name := r.ColumnName(f.Name)
	if i := slices.IndexFunc(columns, func(c *bq.FieldSchema) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return columns[i], nil
	}
	if r.UnknownFields || holdsNothing(f.Value) || f.Schema == nil && !r.InKey && isEmpty(f.Value) {
		return nil, nil
	}
	return nil, fmt.Errorf("the table has no column for the field %q", f.Name)
}

// holdsNothing is true for null, and for the structs without fields, which get no column.
func holdsNothing(v connect.Value) bool {
	holdsData := func(v connect.Value) bool { return !holdsNothing(v) }
	switch v.Type() {
	case connect.TypeStruct:
		return !slices.ContainsFunc(v.Fields(), holdsData)
	case connect.TypeArray:
		return !slices.ContainsFunc(v.Elems(), holdsData)
	default:
		return v.IsNull()
	}
}

// Said spells a value as [Stored] would if the column held it without loss. A value that the
// column cannot hold gets a text that no stored one has. The error is that of [Reader.Column].
func (r Reader) Said(c *bq.FieldSchema, s *connect.Schema, v connect.Value) (string, error) {
	if v.IsNull() && s != nil && !s.Optional {
		v = s.Default
	}
	if isInferred(c) && isEmpty(v) {
		return "", nil
	}
	if !c.Repeated || v.IsNull() {
		return r.item(c, s, v)
	}
	var elems []string
	add := func(text string, err error) error {
		elems = append(elems, text)
		return err
	}
	switch {
	case v.Type() == connect.TypeMap && s != nil:
		for _, entry := range v.Entries() {
			if err := add(r.record(c, Field{"key", s.Key, entry.Key}, Field{"value", s.Elem, entry.Value})); err != nil {
				return "", err
			}
		}
	case v.Type() == connect.TypeArray:
		for _, elem := range v.Elems() {
			var err error
			if isWrapped(c, elemOf(s), elem) {
				err = add(r.record(c, Field{"value", elemOf(s), elem}))
			} else if !elem.IsNull() || !r.ArrayNulls {
				err = add(r.item(c, elemOf(s), elem))
			}
			if err != nil {
				return "", err
			}
		}
		if slices.Contains(elems, "") {
			return unfit(s, v), nil
		}
	default:
		return unfit(s, v), nil
	}
	return spellArray(elems), nil
}

// isWrapped reports whether an array's element is the member "value" of a record, and not that record itself.
func isWrapped(c *bq.FieldSchema, s *connect.Schema, elem connect.Value) bool {
	switch {
	case len(c.Schema) != 1 || !strings.EqualFold(c.Schema[0].Name, "value"):
		return false
	case s == nil:
		return elem.Type() != connect.TypeMap
	}
	return logical.Of(s).Kind == logical.Decimal || !slices.ContainsFunc(s.Fields, func(f connect.Field) bool { return strings.EqualFold(f.Name, "value") })
}

func (r Reader) item(c *bq.FieldSchema, s *connect.Schema, v connect.Value) (string, error) {
	switch {
	case v.IsNull():
		return "", nil
	case c.Type != bq.RecordFieldType:
		if text, ok := r.scalar(c, s, v); ok {
			return text, nil
		}
	case v.Type() == connect.TypeStruct, v.Type() == connect.TypeMap:
		return r.record(c, Fields(s, v)...)
	case logical.Of(s).Kind == logical.Decimal:
		scale, _ := s.Parameter("scale")
		return r.record(c, Field{Name: "scale", Value: connect.StringValue(scale)}, Field{Name: "value", Value: v})
	}
	return unfit(s, v), nil
}

func unfit(s *connect.Schema, v connect.Value) string {
	return string(javatext.Append([]byte("unfit: "), s, v))
}

func (r Reader) record(c *bq.FieldSchema, fields ...Field) (string, error) {
	members := make(map[string]string, len(fields))
	for _, f := range fields {
		member, err := r.Column(c.Schema, f)
		if member != nil {
			members[member.Name], err = r.Said(member, f.Schema, f.Value)
		}
		if err != nil {
			return "", err
		}
	}
	return spellRecord(c, members), nil
}

func (r Reader) scalar(c *bq.FieldSchema, s *connect.Schema, v connect.Value) (text string, ok bool) {
	switch c.Type {
	case bq.BooleanFieldType:
		b, err := strconv.ParseBool(string(javatext.Append(nil, nil, v)))
		return strconv.FormatBool(b), err == nil
	case bq.IntegerFieldType, bq.NumericFieldType, bq.BigNumericFieldType:
		n, ok := number(s, v)
		if r.ToScale && c.Precision > 0 {
			n = rounded(c, n)
		}
		return n.String(), ok
	case bq.FloatFieldType:
		return r.float(s, v)
	case bq.BytesFieldType:
		if v.Type() == connect.TypeString {
			decoded, err := base64.StdEncoding.DecodeString(v.Text())
			return spellBytes(decoded), err == nil
		}
		return asText(nil, v), v.Type() == connect.TypeBytes
	case bq.TimestampFieldType, bq.DateTimeFieldType, bq.DateFieldType:
		t, ok := r.instant(c, s, v)
		return spellInstant(t), ok
	case bq.TimeFieldType:
		clock, ok := r.clock(s, v)
		return clock.String(), ok
	case bq.JSONFieldType:
		return r.document(c, s, v)
	default:
		if r.InKey && v.Type().IsInteger() && (logical.Of(s).Unit == time.Nanosecond || logical.CountsInKey(s, v)) {
			return strconv.Quote(strconv.FormatInt(v.Int(), 10)), true
		}
		return asText(s, v), true
	}
}

func number(s *connect.Schema, v connect.Value) (decimal.Number, bool) {
	if v.Type() == connect.TypeString {
		return decimal.Parse(v.Text())
	}
	n, err := logical.Number(s, v)
	return n, err == nil
}

// rounded returns a number as a column with a scale of its own stores it.
func rounded(c *bq.FieldSchema, n decimal.Number) decimal.Number {
	const mostDigits = 38 // Beyond that the number is refused, and a Rat could be huge.
	if n.Scale() <= c.Scale || n.Scale() > mostDigits {
		return n
	}
	exact, _ := new(big.Rat).SetString(n.String())
	away, _ := decimal.Parse(exact.FloatString(int(c.Scale)))
	isTie := n.Scale() == c.Scale+1 && strings.HasSuffix(n.Digits, "5")
	if isOdd := away.Scale() == c.Scale && away.Exponent <= 0 && strings.TrimRight(away.Digits, "13579") != away.Digits; isTie && isOdd && c.RoundingMode == bq.RoundHalfEven {
		towards, _ := decimal.Parse(strings.TrimSuffix(n.String(), "5"))
		return towards
	}
	return away
}

func nearestFloat(n decimal.Number) string {
	f, _ := n.Float(64)
	return spellFloat(f)
}

func (r Reader) float(s *connect.Schema, v connect.Value) (string, bool) {
	if n, ok := number(s, v); ok && r.ToFloat {
		return nearestFloat(n), true
	} else if ok {
		return n.String(), true
	}
	f, err := strconv.ParseFloat(string(javatext.Append(nil, nil, v)), 64)
	switch {
	case !r.SpecialFloats || v.Type() == connect.TypeString:
	case v.Type() == connect.TypeFloat32 && f > 0:
		f = 3.4028235e38
	case v.Type() == connect.TypeFloat32:
		f = 1.4e-45
	case f > 0:
		f = math.MaxFloat64
	default:
		f = math.SmallestNonzeroFloat64
	}
	return spellFloat(f), err == nil
}

func (r Reader) document(c *bq.FieldSchema, s *connect.Schema, v connect.Value) (string, bool) {
	spellNumber := func(n decimal.Number) string {
		if _, err := strconv.ParseUint(strings.TrimPrefix(n.String(), "-"), 10, 64); err != nil && r.ToScale {
			return nearestFloat(n)
		}
		return n.String()
	}
	if v.Type() == connect.TypeString && s == nil && isInferred(c) {
		return strconv.Quote(v.Text()), true
	}
	if v.Type() == connect.TypeString {
		return spellJSON([]byte(v.Text()), spellNumber), true
	}
	if n, ok := number(s, v); ok {
		return spellNumber(n), true
	}
	text, err := connect.AppendJSON(nil, s, v, connect.JSONFormat{Decimals: connect.DecimalExact, Maps: connect.MapObjectOrEntries})
	return spellJSON(text, spellNumber), err == nil
}

// asText spells a value in the form that the manual promises for a STRING column.
func asText(s *connect.Schema, v connect.Value) string {
	digits, long := v.Digits()
	switch meaning := logical.OfValue(s, v); {
	case long:
		return strconv.Quote(digits)
	case meaning.Kind == logical.Decimal:
		n, _ := number(s, v)
		return strconv.Quote(n.String())
	case meaning.Unit != 0:
		return strconv.Quote(timeAsText(meaning, v))
	case v.Type() == connect.TypeBytes:
		return spellBytes(v.Bytes())
	}
	return strconv.Quote(string(javatext.Append(nil, nil, v)))
}
