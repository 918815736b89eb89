package spanner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// defaultKeyColumn is a new table's column for a key without fields.
const defaultKeyColumn = "id"

// field is a part of a record that is bound for one column.
type field struct {
	name   string
	source source
	schema *connect.Schema
	value  connect.Value
	// sample, if set, has the values of this name in the whole batch.
	sample *infer.Sample
}

type source uint8

const (
	fromValue source = iota
	fromKey
	// fromBareKey has no name. It is for the one key column that the table needs.
	fromBareKey
	// fromCommit has no value.
	fromCommit
)

func (f *field) isKey() bool { return f.source == fromKey || f.source == fromBareKey }

// typeless reports whether nothing tells what type a column for the field should have.
func (f *field) typeless() bool { return f.schema == nil && f.value.IsNull() && f.source != fromCommit }

const offsetColumn = "kafka_offset"

// kafkaColumns has the offset last, so that each partition's rows go to a range of their own.
func kafkaColumns() []string { return []string{"kafka_topic", "kafka_partition", offsetColumn} }

// appendFields appends those of a record, its key's first. A tombstone has only those.
func (c *config) appendFields(ctx context.Context, fields []field, record *connect.Record) (_ []field, tombstone bool, err error) {
	schema, value, err := record.Value.Decode(ctx)
	if err != nil {
		return nil, false, err
	}
	switch tombstone = value.IsNull(); {
	case tombstone && !c.deletes:
		return fields, true, nil
	case c.keyMode == keyFromKey:
		fields, err = c.appendKey(ctx, fields, record)
	case tombstone:
		err = errors.New("a tombstone can delete a row only if pk.mode is record_key; with delete.enabled=false it is passed over")
	case c.keyMode == keyFromKafka:
		origin := record.Origin
		values := [...]connect.Value{connect.StringValue(origin.Source()), connect.Int32Value(origin.Partition), connect.Int64Value(origin.Offset)}
		for i, name := range kafkaColumns() {
			fields = append(fields, field{name: name, source: fromKey, value: values[i]})
		}
	}
	if err != nil || tombstone {
		return fields, tombstone, err
	}
	if c.timestampColumn != "" {
		fields = append(fields, field{name: c.timestampColumn, source: fromCommit})
	}
	if !hasMembers(value) {
		return nil, false, fmt.Errorf("the value is of type %v, and has no fields to make columns of", value.Type())
	}
	fields, err = appendMembers(fields, fromValue, schema, value)
	return fields, false, err
}

func (c *config) appendKey(ctx context.Context, fields []field, record *connect.Record) ([]field, error) {
	schema, key, err := record.Key.Decode(ctx)
	switch {
	case err != nil:
		return nil, err
	case key.IsNull():
		return nil, errors.New("the record has no key, and pk.mode is record_key")
	case hasMembers(key):
		fields, err = appendMembers(fields, fromKey, schema, key)
		if len(c.keyFields) > 0 {
			fields = slices.DeleteFunc(fields, func(f field) bool { return !slices.ContainsFunc(c.keyFields, sameName(f.name)) })
		}
		return fields, err
	case len(c.keyFields) == 0:
		return append(fields, field{source: fromBareKey, schema: schema, value: key}), nil
	case len(c.keyFields) == 1:
		return append(fields, field{name: c.keyFields[0], source: fromKey, schema: schema, value: key}), nil
	}
	return nil, fmt.Errorf("the key is of type %v, and pk.fields names several fields", key.Type())
}

func hasMembers(value connect.Value) bool {
	return value.Type() == connect.TypeStruct || value.Type() == connect.TypeMap
}

func appendMembers(fields []field, from source, schema *connect.Schema, value connect.Value) ([]field, error) {
	if value.Type() == connect.TypeStruct {
		if schema == nil || len(schema.Fields) != len(value.Fields()) {
			return nil, errors.New("a struct does not fit its schema")
		}
		for i, member := range value.Fields() {
			fields = append(fields, field{name: schema.Fields[i].Name, source: from, schema: schema.Fields[i].Schema, value: member})
		}
		return fields, nil
	}
	if schema != nil {
		schema = schema.Elem
	}
	for _, entry := range value.Entries() {
		if entry.Key.Type() != connect.TypeString {
			return nil, fmt.Errorf("a map has keys of type %v, which cannot name columns", entry.Key.Type())
		}
		fields = append(fields, field{name: entry.Key.Text(), source: from, schema: schema, value: entry.Value})
	}
	return fields, nil
}
