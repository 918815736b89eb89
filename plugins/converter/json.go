package converter

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
)

type jsonConverter struct {
	role           connect.Role
	schemasEnabled bool
	decimalFormat  string
	isFormatGiven  bool
	// content reads bare payloads. It is nil unless schema.content is set.
	content *node

	checker   checker
	decoder   decoder
	envelopes envelopeReader

	prefixes connect.SchemaCache[[]byte]
	scratch  []byte
}

var (
	_ connect.JSONChecker = (*jsonConverter)(nil)
	_ connect.Expanding   = (*jsonConverter)(nil)
	_ connect.Estimating  = (*jsonConverter)(nil)
	_ connect.Recycler    = (*jsonConverter)(nil)
)

func (c *jsonConverter) Define(def *connect.ConfigDef) {
	def.Bool(&c.schemasEnabled, "schemas.enable", `Whether each message is an envelope of "schema" and "payload".`).
		Default("true").Importance(connect.ImportanceHigh)
	def.Int(&c.envelopes.capacity, "schemas.cache.size", "How many schemas of envelopes are kept parsed.").
		Default("1000").Importance(connect.ImportanceHigh)
	connect.Enum(def, &c.decimalFormat, "decimal.format", "How decimals are written. Both forms are always read. With schemas.enable=false the default is NUMERIC.", "BASE64", "NUMERIC").
		Default("BASE64").Given(&c.isFormatGiven)
	def.Bool(&c.decoder.useDefaults, "replace.null.with.default", "Whether an optional schema's default takes the place of null, in reading and in writing. An absent field always takes it.").
		Default("false")
	defineLenient(def, &c.decoder.lenient, "keep the last of two fields of one name, pass over text after the value and fields that an envelope's schema lacks, "+
		"replace half a surrogate pair, and round a number to its schema's float.")
	def.Func(connect.ConfigString, "schema.content", "A schema, as an envelope would hold it. With schemas.enable, messages are then read as bare payloads of that schema.", func(text string) (err error) {
		if text != "" {
			c.content, err = c.decoder.parseSchema([]byte(text))
		}
		return err
	}).Importance(connect.ImportanceHigh).NoEffectIf(func() bool { return c.content != nil && !c.schemasEnabled }, "schemas.enable is false.")
}

func (c *jsonConverter) IsPlainJSON(raw []byte) bool {
	return !c.schemasEnabled && c.checker.isPlain(raw)
}

func (c *jsonConverter) Decode(_ context.Context, _ string, raw []byte) (*connect.Schema, connect.Value, error) {
	schema, value, err := c.decode(raw)
	if err != nil {
		err = c.advise(err, raw)
	}
	return schema, value, err
}

func (c *jsonConverter) SetRoom(room connect.Room) { c.decoder.tally.Room = room }

// Estimator has none to give where a schema can fill in what the text lacks.
func (c *jsonConverter) Estimator() func([]byte) int {
	if c.schemasEnabled {
		return nil
	}
	return estimateJSON
}

func (c *jsonConverter) Recycle() { c.decoder.arena.Recycle() }

// advise adds to err what raw looks like, if another setting would read it.
func (c *jsonConverter) advise(err error, raw []byte) error {
	switch look := mapping.LookOf(raw); {
	case isLoss(err):
		return adviseLenient(err, c.role)
	case look == mapping.PlainJSON && errors.Is(err, errNoEnvelope):
		return fmt.Errorf("%w The bytes look like plain JSON: set %s.converter.schemas.enable=false beside %[2]s.converter", err, c.role)
	case look == mapping.PlainJSON || look == mapping.EnvelopedJSON:
		return err
	default:
		return look.Advise(err, c.role)
	}
}

func (c *jsonConverter) decode(raw []byte) (*connect.Schema, connect.Value, error) {
	switch {
	case raw == nil:
		return nil, connect.Value{}, nil
	case !c.schemasEnabled:
		return c.decoder.document(raw, nil)
	case c.content != nil:
		return c.decoder.document(raw, c.content)
	}
	return c.envelopes.read(&c.decoder, raw)
}

func (c *jsonConverter) Encode(_ context.Context, _ string, schema *connect.Schema, value connect.Value) ([]byte, error) {
	if schema == nil && value.IsNull() {
		return nil, nil
	}
	var prefix, suffix []byte
	var err error
	if c.schemasEnabled {
		if prefix, err = c.prefixes.Get(schema, c.envelopePrefix); err != nil {
			return nil, err
		}
		suffix = []byte("}")
	}
	text, err := connect.AppendJSON(c.scratch, schema, value, c.format())
	c.scratch = mapping.Reusable(text)
	if err != nil {
		return nil, err
	}
	return bytes.Join([][]byte{prefix, text, suffix}, nil), nil
}

func (c *jsonConverter) envelopePrefix(schema *connect.Schema) ([]byte, error) {
	w := schemaWriter{out: []byte(`{"schema":`), format: c.format()}
	w.schema(schema)
	return append(w.out, `,"payload":`...), w.err
}

func (c *jsonConverter) format() connect.JSONFormat {
	format := connect.JSONFormat{ReplaceNull: c.decoder.useDefaults}
	// Base64 holds a decimal's digits alone, so it needs a schema to tell the scale.
	if c.decimalFormat == "NUMERIC" || !c.schemasEnabled && !c.isFormatGiven {
		format.Decimals = connect.DecimalExact
	}
	return format
}
