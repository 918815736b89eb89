package row

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// shortcut names a pairing of schema and column in which a good value needs
// next to no conversion. Most values are of such a pairing, so they skip the
// general path, which is several times slower and must give the same bytes.
type shortcut uint8

const (
	noShortcut shortcut = iota
	copyInteger
	copyDouble
	copyBool
	copyString
	scaleTimestamp
)

func (l *Layout) shortcutFor(c *column, p *plan) shortcut {
	switch typ := p.schema.Type; {
	case c.Type == bq.IntegerFieldType && typ.IsInteger():
		return copyInteger
	case c.Type == bq.FloatFieldType && typ == connect.TypeFloat64 && !l.options.ReplaceSpecialFloats:
		return copyDouble
	case c.Type == bq.BooleanFieldType && typ == connect.TypeBoolean:
		return copyBool
	case c.Type == bq.StringFieldType && typ == connect.TypeString && c.MaxLength == 0:
		return copyString
	case c.Type == bq.TimestampFieldType && p.meaning.Kind == logical.Timestamp && p.meaning.Unit >= time.Microsecond:
		return scaleTimestamp
	default:
		return noShortcut
	}
}

// takeShortcut writes a single value as protobuf, or reports that it is one for the general path.
func (b *Buffer) takeShortcut(c *column, p *plan, v connect.Value) bool {
	if p.shortcut == noShortcut || b.format != Proto || v.Type() != p.schema.Type || v.Nanos() != 0 {
		return false
	}
	data := binary.AppendUvarint(b.data, c.tag)
	switch p.shortcut {
	case copyInteger:
		data = binary.AppendUvarint(data, uint64(v.Int()))
	case copyDouble:
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v.Float()))
	case copyBool:
		if data = append(data, 0); v.Bool() {
			data[len(data)-1] = 1
		}
	case copyString:
		text := v.Text()
		if !utf8.ValidString(text) {
			return false
		}
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	default:
		count, unit := v.Int(), p.meaning.Unit.Microseconds()
		if count < firstMicro/unit || count > lastMicro/unit {
			return false
		}
		data = binary.AppendUvarint(data, uint64(count*unit))
	}
	b.data = data
	return true
}

// The plans by which a plain value without a schema takes the shortcuts of one that has it.
var (
	plainInteger = &plan{schema: &connect.Schema{Type: connect.TypeInt64}, shortcut: copyInteger}
	plainBool    = &plan{schema: &connect.Schema{Type: connect.TypeBoolean}, shortcut: copyBool}
	plainString  = &plan{schema: &connect.Schema{Type: connect.TypeString}, shortcut: copyString}
)

// takeSchemalessShortcut is [Buffer.takeShortcut] for the pairings that plain JSON and inferred columns make.
func (b *Buffer) takeSchemalessShortcut(c *column, v connect.Value) bool {
	if b.format != Proto || v.Logical() != "" {
		return false
	}
	switch c.Type {
	case bq.StringFieldType:
		return c.MaxLength == 0 && b.takeShortcut(c, plainString, v)
	case bq.BooleanFieldType:
		return b.takeShortcut(c, plainBool, v)
	case bq.IntegerFieldType:
		return b.takeShortcut(c, plainInteger, v)
	case bq.BigNumericFieldType:
		return c.Precision == 0 && b.spellNumber(c, v)
	default:
		return false
	}
}

// spellNumber writes an INT64, or a FLOAT64 whose digits are sure to fit a BIGNUMERIC.
func (b *Buffer) spellNumber(c *column, v connect.Value) bool {
	switch _, long := v.Digits(); {
	case v.Type() == connect.TypeInt64 && v.Nanos() == 0:
		b.text = strconv.AppendInt(b.text[:0], v.Int(), 10)
	case v.Type() == connect.TypeFloat64 && !long && 1e-20 < math.Abs(v.Float()) && math.Abs(v.Float()) < 1e20:
		b.text = strconv.AppendFloat(b.text[:0], v.Float(), 'f', -1, 64)
	default:
		return false
	}
	b.data = append(binary.AppendUvarint(binary.AppendUvarint(b.data, c.tag), uint64(len(b.text))), b.text...)
	return true
}
