package transform

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
	"github.com/lockstep/lockstep/connect/logical"
)

type insertHeader struct {
	header connect.Header
}

func (h *insertHeader) Define(def *connect.ConfigDef) {
	def.String(&h.header.Key, "header", "The header's name.").Required()
	def.Func(connect.ConfigString, "value.literal", "Its value: null, a boolean, a number, a date or a time if it reads as one, and otherwise a string.",
		func(text string) error {
			h.header.Value = parseLiteral(text)
			return nil
		}).Required()
}

func (h *insertHeader) Apply(_ context.Context, record *connect.Record) (bool, error) {
	record.Headers = append(withRoom(record.Headers, 1), h.header)
	return true, nil
}

// parseLiteral guesses the type of a scalar as SimpleHeaderConverter does.
func parseLiteral(text string) connect.Data {
	switch text {
	case "null":
		return connect.Data{}
	case "true", "false":
		return plain(connect.BoolValue(text == "true"))
	}
	switch number, scale, ok := literal.Number(text); {
	case ok && number.Type() == connect.TypeBytes:
		return connect.NewData(literal.DecimalSchema(scale), number)
	case ok:
		return plain(number)
	}
	if t, err := time.Parse(literal.TimestampLayout, text); err == nil {
		return connect.NewData(&timestampSchema, connect.Int64Value(t.UnixMilli()))
	}
	if t, err := time.Parse(literal.DateLayout, text); err == nil {
		return connect.NewData(&dateSchema, connect.Int32Value(int32(t.UnixMilli()/logical.MillisPerDay)))
	}
	if t, err := time.Parse(literal.TimestampLayout, "1970-01-01T"+text); err == nil {
		return connect.NewData(&timeSchema, connect.Int32Value(int32(t.UnixMilli())))
	}
	return plain(connect.StringValue(text))
}

func plain(value connect.Value) connect.Data {
	return connect.NewData(&connect.Schema{Type: value.Type()}, value)
}
