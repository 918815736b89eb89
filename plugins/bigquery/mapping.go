package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/sqlgen"
)

// shape is what the rows for one pair of value and key schemas are made of.
type shape struct {
	row.Shape
	// description is that of a table which is created for it.
	description string
}

// shapes remembers a shape for each pair of schemas. The zero value is empty.
type shapes struct {
	byKey connect.SchemaCache[*connect.SchemaCache[*shape]]
}

func (s *shapes) get(value, key *connect.Schema, derive func(value, key *connect.Schema) *shape) *shape {
	// Neither function fails.
	byValue, _ := s.byKey.Get(key, func(*connect.Schema) (*connect.SchemaCache[*shape], error) {
		return new(connect.SchemaCache[*shape]), nil
	})
	found, _ := byValue.Get(value, func(value *connect.Schema) (*shape, error) { return derive(value, key), nil })
	return found
}

// mapping says what row a record becomes, by filling in a draft. Leaving the
// draft's shape nil skips the record, and an error refuses it.
type mapping func(ctx context.Context, record *connect.Record, d *draft) error

// draft is a row before it is encoded. One is reused for all the records of a batch.
type draft struct {
	// target starts as the table of the record's topic.
	target target
	shape  *shape
	// values starts empty, and gets one for each part of the shape.
	values []connect.Value
	// omitted starts empty, and gets the positions of the columns that keep their earlier values.
	omitted []int
	record  *connect.Record

	// now is when the write began.
	now       time.Time
	attemptID string
	kafkaData [5]connect.Value
	// text is room for a mapping to build a value in.
	text []byte
}

func (d *draft) reset(record *connect.Record, to tableID) {
	d.record, d.target, d.shape, d.values, d.omitted = record, target{tableID: to}, nil, d.values[:0], d.omitted[:0]
}

func hasFields(v connect.Value) bool {
	return v.Type() == connect.TypeStruct || v.Type() == connect.TypeMap
}

// visitFields passes visit the fields of a part's value, or the value itself if it has none.
func visitFields(part row.Part, v connect.Value, visit func(field string, v connect.Value)) {
	switch {
	case !hasFields(v):
		visit(part.Column, v)
	case v.Type() == connect.TypeMap:
		for _, entry := range v.Entries() {
			if entry.Key.Type() == connect.TypeString {
				visit(entry.Key.Text(), entry.Value)
			}
		}
	case part.Schema != nil && len(part.Schema.Fields) == len(v.Fields()):
		for i, field := range v.Fields() {
			visit(part.Schema.Fields[i].Name, field)
		}
	}
}

// recordColumns lays a record out as the Java connectors do: the value's
// fields, the Kafka data, the key.
type recordColumns struct {
	config          *config
	options         *row.Options
	kafkaDataSchema *connect.Schema
}

func newRecordColumns(config *config) recordColumns {
	optional := func(name string, typ connect.Type, logical string) connect.Field {
		return connect.Field{Name: name, Schema: &connect.Schema{Type: typ, Name: logical, Optional: true}}
	}
	fields := []connect.Field{
		optional("topic", connect.TypeString, ""),
		optional("partition", connect.TypeInt32, ""),
		optional("offset", connect.TypeInt64, ""),
		optional("insertTime", connect.TypeInt64, connect.LogicalTimestamp),
	}
	if config.trackAttempts {
		fields = append(fields, optional("putAttemptId", connect.TypeString, ""))
	}
	options := config.rowOptions()
	return recordColumns{config, &options, &connect.Schema{Type: connect.TypeStruct, Optional: true, Fields: fields}}
}

// shape returns a new shape, to which the caller may add parts.
func (r recordColumns) shape(value, key *connect.Schema) *shape {
	s := &shape{Shape: row.Shape{Parts: []row.Part{{Schema: value}}}}
	if value != nil {
		s.description = value.Doc
	}
	if r.config.kafkaDataColumn != "" {
		s.Parts = append(s.Parts, row.Part{Column: r.config.kafkaDataColumn, Schema: r.kafkaDataSchema})
	}
	if r.config.keyColumn != "" {
		s.Parts = append(s.Parts, r.keyPart(key))
	}
	return s
}

func (r recordColumns) keyPart(key *connect.Schema) row.Part {
	part := row.Part{Column: r.config.keyColumn, Schema: key}
	if r.config.lastRecordWins() {
		part.Role = row.Key
	}
	return part
}

// fill adds the values for the parts of [recordColumns.shape].
func (r recordColumns) fill(d *draft, record *connect.Record, value, key connect.Value) {
	d.values = append(d.values, value)
	if r.config.kafkaDataColumn != "" {
		d.values = append(d.values, r.kafkaData(d, record))
	}
	if r.config.keyColumn != "" {
		d.values = append(d.values, key)
	}
}

func (r recordColumns) kafkaData(d *draft, record *connect.Record) connect.Value {
	topic, partition := record.Topic, record.Partition
	if r.config.originalCoordinates || !record.HasPartition {
		partition = record.Origin.Partition
	}
	if r.config.originalCoordinates {
		topic = record.Origin.Topic
	}
	if era := record.Origin.Era; era > 0 && r.config.latestViewSuffix != "" {
		topic += sqlgen.EraMark + strconv.Itoa(int(era)) // The view has nothing else to order eras by.
	}
	if r.config.trackAttempts && d.attemptID == "" {
		d.attemptID = newULID(d.now)
	}
	d.kafkaData = [...]connect.Value{
		connect.StringValue(topic), connect.Int32Value(partition), connect.Int64Value(record.Origin.Offset),
		connect.Int64Value(d.now.UnixMilli()), connect.StringValue(d.attemptID),
	}
	return connect.StructValue(d.kafkaData[:len(r.kafkaDataSchema.Fields)]...)
}

// newULID returns ten characters of time and sixteen random ones, in Crockford's base 32.
func newULID(now time.Time) string {
	const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	var id [26]byte
	rand.Read(id[10:])
	for i := range id {
		if i < 10 {
			id[i] = byte(now.UnixMilli() >> (5 * (9 - i)))
		}
		id[i] = alphabet[id[i]%32]
	}
	return string(id[:])
}

// appendMapping makes each record a new row, and skips tombstones.
type appendMapping struct {
	recordColumns
	shapes shapes
	// streamed has rows go to the day of their timestamp, if the config asks for that.
	streamed bool
}

func newAppendMapping(config *config) mapping {
	return (&appendMapping{recordColumns: newRecordColumns(config), streamed: true}).draft
}

var errNoTimestamp = errors.New("bigQueryMessageTimePartitioning is true, and the record has no timestamp")

func (m *appendMapping) draft(ctx context.Context, record *connect.Record, d *draft) error {
	valueSchema, value, err := record.Value.Decode(ctx)
	if err != nil || value.IsNull() {
		return err
	}
	var keySchema *connect.Schema
	var key connect.Value
	if m.config.keyColumn != "" {
		if keySchema, key, err = record.Key.Decode(ctx); err != nil {
			return err
		}
	}
	// Today needs no decorator: that is where a row goes without one.
	if m.streamed && m.config.messageTime && m.config.decorates() {
		if record.Timestamp.IsZero() {
			return errNoTimestamp
		}
		d.target.day = dayOf(record.Timestamp)
		if err := checkStreamingWindow(d.target.day, d.now); err != nil {
			return err
		}
	}
	d.shape = m.shapes.get(valueSchema, keySchema, m.shape)
	m.fill(d, record, value, key)
	return nil
}
