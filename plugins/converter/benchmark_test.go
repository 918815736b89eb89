package converter

import (
	"bytes"
	"context"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
)

// BenchmarkRecordPath follows one record from its bytes to a sink, through the public API.
func BenchmarkRecordPath(b *testing.B) {
	var out []byte
	copyJSON := func(_ context.Context, data *connect.Data) error {
		text, ok := data.PlainJSON()
		if !ok {
			b.Fatal("the record is not plain JSON")
		}
		out = append(out[:0], text...)
		return nil
	}
	decodeOnly := func(ctx context.Context, data *connect.Data) error {
		_, _, err := data.Decode(ctx)
		return err
	}
	rewriteJSON := func(ctx context.Context, data *connect.Data) error {
		schema, value, err := data.Decode(ctx)
		if err == nil {
			out, err = connect.AppendJSON(out[:0], schema, value, connect.JSONFormat{})
		}
		return err
	}

	for _, path := range []struct {
		name   string
		config props
		text   string
		sink   func(context.Context, *connect.Data) error
	}{
		{"copy", schemaless, order, copyJSON},
		{"decode", schemaless, order, decodeOnly},
		{"decode and write", schemaless, order, rewriteJSON},
		{"schema decode", nil, envelope(orderSchema, order), decodeOnly},
		{"schema decode and write", nil, envelope(orderSchema, order), rewriteJSON},
	} {
		b.Run(path.name, func(b *testing.B) {
			decoder := &connect.Decoder{Converter: configured(b, "JsonConverter", path.config), Role: connect.RoleValue}
			ctx, raw, record := b.Context(), []byte(path.text), new(connect.Record)
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				if n%2000 == 0 {
					decoder.Converter.(connect.Recycler).Recycle() // As a sink's task does after each batch.
				}
				*record = connect.Record{Value: decoder.Defer(raw)}
				if err := path.sink(ctx, &record.Value); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkPlainEnd is why amd64 has code of its own.
func BenchmarkPlainEnd(b *testing.B) {
	raw := []byte(order)
	for name, find := range map[string]func([]byte, int) int{"tuned": plainEnd, "portable": plainEndByWords} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for i := 0; i < len(raw); {
					i = find(raw, i) + 1
				}
			}
		})
	}
}

// BenchmarkCheck is why the checker does not use jsontext.
func BenchmarkCheck(b *testing.B) {
	compareWithLibrary(b, new(checker).isPlain, func(raw []byte) bool { return jsontext.Value(raw).IsValid() })
}

// BenchmarkDecode is why the decoder does not use jsontext.
func BenchmarkDecode(b *testing.B) {
	var own decoder
	var library libraryDecoder
	compareWithLibrary(b, func(raw []byte) bool {
		_, value, _ := own.document(raw, nil)
		return len(value.Entries()) == 10
	}, func(raw []byte) bool {
		return len(library.flatObject(raw).Entries()) == 10
	})
}

// libraryDecoder is the best case for jsontext: it has our arena and our
// numbers, and knows that the record has no nesting and no escapes.
type libraryDecoder struct {
	tokens  jsontext.Decoder
	input   bytes.Buffer
	arena   arena.Arena
	entries []connect.Entry
}

func (d *libraryDecoder) flatObject(raw []byte) connect.Value {
	d.arena.StartRecord()
	d.input = *bytes.NewBuffer(raw)
	d.tokens.Reset(&d.input)
	for _, err := d.tokens.ReadToken(); err == nil && d.tokens.PeekKind() == '"'; {
		d.entries = append(d.entries, connect.Entry{Key: d.scalar(), Value: d.scalar()})
	}
	return connect.MapValue(d.arena.Entries.Pop(&d.entries, 0)...)
}

func (d *libraryDecoder) scalar() connect.Value {
	text, err := d.tokens.ReadValue()
	switch {
	case err != nil:
		return connect.Value{}
	case text[0] == '"':
		return connect.SharedStringValue(text[1 : len(text)-1])
	case text[0] == 't' || text[0] == 'f':
		return connect.BoolValue(text[0] == 't')
	case bytes.IndexByte(text, '.') >= 0:
		return connect.NumberValue(string(text))
	}
	n, _ := parseInteger(text)
	return connect.Int64Value(n)
}

func compareWithLibrary(b *testing.B, own, library func([]byte) bool) {
	raw := []byte(order)
	var libraryTime float64
	measure := func(b *testing.B, read func([]byte) bool) float64 {
		for b.Loop() {
			if !read(raw) {
				b.Fatal("the record was refused")
			}
		}
		return b.Elapsed().Seconds() / float64(b.N)
	}
	b.Run("jsontext", func(b *testing.B) { libraryTime = measure(b, library) })
	b.Run("own", func(b *testing.B) { b.ReportMetric(libraryTime/measure(b, own), "times-faster") })
}
