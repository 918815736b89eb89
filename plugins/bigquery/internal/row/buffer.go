package row

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lockstep/lockstep/connect"
)

// Format is an encoding of rows.
type Format uint8

// The formats. The JSON ones put each row on one line, without a line end.
const (
	// Proto is for the Storage Write API, as [Layout.Descriptor] describes.
	Proto Format = iota
	// InsertJSON is for insertAll, which takes a JSON column as a string.
	InsertJSON
	// LoadJSON is for load jobs, which take a JSON column as it is.
	LoadJSON
)

// Buffer holds encoded rows. Once it has grown, encoding allocates nothing. The
// zero value is an empty buffer of [Proto] rows.
type Buffer struct {
	format Format
	data   []byte
	ends   []int
	// blanks has the rows that have any.
	blanks map[int]Blanks

	// text holds a value between its conversion and its writing, and digits a decimal's.
	text, digits []byte
	// marks is a stack with a mark for each member of the records that are open.
	marks []mark
	// inKey says that the part being written identifies its row.
	inKey bool
	spill spill
}

// Reset empties the buffer, and sets the format of the rows to come.
func (b *Buffer) Reset(format Format) {
	b.format, b.data, b.ends, b.blanks = format, b.data[:0], b.ends[:0], nil
}

// Len returns the number of rows.
func (b *Buffer) Len() int { return len(b.ends) }

// Row returns a row, which is valid until the next Reset.
func (b *Buffer) Row(i int) []byte {
	start := 0
	if i > 0 {
		start = b.ends[i-1]
	}
	return b.data[start:b.ends[i]:b.ends[i]]
}

// In JSON a comma follows every value, and closing takes the last one back.

func (b *Buffer) openJSON(bracket byte) {
	if b.format != Proto {
		b.data = append(b.data, bracket)
	}
}

func (b *Buffer) closeJSON(bracket byte) {
	if b.format == Proto {
		return
	}
	if last := len(b.data) - 1; b.data[last] == ',' {
		b.data = b.data[:last]
	}
	b.data = append(b.data, bracket, ',')
}

func (b *Buffer) name(c *column) {
	if b.format != Proto {
		b.data = append(b.data, c.key...)
	}
}

// openRecord returns where the record's content starts.
func (b *Buffer) openRecord(c *column) int {
	if b.format == Proto {
		b.data = append(binary.AppendUvarint(b.data, c.tag), 0) // Most lengths fit this one byte.
	}
	b.openJSON('{')
	return len(b.data)
}

func (b *Buffer) closeRecord(start int) {
	if b.format != Proto {
		b.closeJSON('}')
		return
	}
	size := uint64(len(b.data) - start)
	var room [9]byte
	b.data = slices.Insert(b.data, start, room[:protowire.SizeVarint(size)-1]...)
	protowire.AppendVarint(b.data[:start-1], size)
}

// scalar writes a value that the column's converter has returned.
func (b *Buffer) scalar(c *column, v connect.Value) {
	if b.format != Proto {
		b.data = append(b.appendJSON(c, v), ',')
		return
	}
	b.data = binary.AppendUvarint(b.data, c.tag)
	switch c.proto {
	case protoString:
		b.data = protowire.AppendString(b.data, v.Text())
	case protoBytes:
		b.data = protowire.AppendBytes(b.data, v.Bytes())
	case protoDouble:
		b.data = protowire.AppendFixed64(b.data, math.Float64bits(v.Float()))
	case protoBool:
		b.data = protowire.AppendVarint(b.data, protowire.EncodeBool(v.Bool()))
	default:
		b.data = protowire.AppendVarint(b.data, uint64(v.Int()))
	}
}

func (b *Buffer) appendJSON(c *column, v connect.Value) []byte {
	const exactInDouble = 1 << 53
	switch {
	case c.Type == bq.TimestampFieldType:
		return time.UnixMicro(v.Int()).UTC().AppendFormat(b.data, `"2006-01-02T15:04:05.999999Z"`)
	case c.Type == bq.DateFieldType:
		return time.Unix(v.Int()*secondsPerDay, 0).UTC().AppendFormat(b.data, `"2006-01-02"`)
	case c.Type == bq.JSONFieldType && b.format == LoadJSON:
		start := len(b.data)
		return onOneLine(append(b.data, v.Text()...), start)
	case c.proto == protoInt64 && (v.Int() > exactInDouble || v.Int() < -exactInDouble):
		// The service reads a JSON number as a double.
		return append(strconv.AppendInt(append(b.data, '"'), v.Int(), 10), '"')
	default:
		return appendJSONScalar(b.data, v)
	}
}

// onOneLine blanks the line ends from start on. In valid JSON they are mere white space.
func onOneLine(text []byte, start int) []byte {
	for i := start; i < len(text); i++ {
		if text[i] == '\n' || text[i] == '\r' {
			text[i] = ' '
		}
	}
	return text
}

func appendJSONScalar(dst []byte, scalar connect.Value) []byte {
	dst, _ = connect.AppendJSON(dst, nil, scalar, connect.JSONFormat{}) // Without a schema, no scalar is refused.
	return dst
}
