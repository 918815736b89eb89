package row

import (
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// maxInferredMembers is the most fields for which an object becomes a new RECORD. One with more is likely a map, whose keys never end.
const maxInferredMembers = 500

// PinnableTypes are those that [Options.Pins] may have.
func PinnableTypes() []bq.FieldType {
	return []bq.FieldType{
		bq.BooleanFieldType, bq.IntegerFieldType, bq.FloatFieldType, bq.NumericFieldType, bq.BigNumericFieldType, bq.StringFieldType, bq.BytesFieldType,
		bq.TimestampFieldType, bq.DateTimeFieldType, bq.DateFieldType, bq.TimeFieldType, bq.GeographyFieldType, bq.JSONFieldType,
	}
}

// inferredTypes has BIGNUMERIC for every number, since a column cannot be widened when a fraction follows whole numbers.
var inferredTypes = map[infer.Kind]bq.FieldType{
	infer.Bool: bq.BooleanFieldType, infer.Number: bq.BigNumericFieldType, infer.String: bq.StringFieldType, infer.Bytes: bq.BytesFieldType,
	infer.Date: bq.DateFieldType, infer.Time: bq.TimeFieldType, infer.Timestamp: bq.TimestampFieldType, infer.Object: bq.RecordFieldType,
}

// Observe adds a part's value to its [Part.Sample].
func (o *Options) Observe(part Part, v connect.Value) {
	if part.Column != "" {
		v = connect.MapValue(connect.Entry{Key: connect.StringValue(part.Column), Value: v})
	}
	part.Sample.Add(v, o.ColumnName)
}

// sampledColumns returns the table's columns for a part's fields, with the members that they lack, and new columns for its other fields.
// A field that can have no column is left out, so that only its own records are refused.
func (o typing) sampledColumns(table bq.Schema, part Part) (columns bq.Schema, err error) {
	if part.Sample.Objects == 0 {
		return nil, errNotMap
	}
	for _, member := range part.Sample.Members {
		column := Find(table, member.Name)
		switch {
		case strings.EqualFold(member.Name, o.Overflow):
			continue
		case column != nil:
			column = o.grown(column.Name, column, part.Sample, 0)
		case o.role != Content:
			if column, err = o.keyColumn(member); err != nil {
				return nil, err
			}
		case nameFault(member.Name) == "" && (o.ReservedPrefix == "" || !strings.HasPrefix(strings.ToLower(member.Name), o.ReservedPrefix)):
			column = o.inferColumn("", member, 0)
		}
		if column != nil {
			columns = append(columns, column)
		}
	}
	if o.overflows(part) {
		columns = append(columns, &bq.FieldSchema{Name: o.Overflow, Type: bq.JSONFieldType, Description: "The fields that fit no other column."})
	}
	return columns, nil
}

// grown returns a copy of a column of the objects in parent. It keeps its type, and a key its members too.
func (o typing) grown(path string, existing *bq.FieldSchema, parent *infer.Sample, depth int) *bq.FieldSchema {
	column, sample := *existing, new(infer.Sample)
	if member := parent.Member(column.Name); member != nil {
		sample = &member.Sample
	}
	column.Required = column.Required && (sample.Count >= parent.Objects || column.DefaultValueExpression != "")
	if column.Repeated {
		sample = sample.Elem
	}
	if column.Type != bq.RecordFieldType || sample == nil || o.role != Content {
		return &column
	}
	column.Schema = nil
	for _, member := range existing.Schema {
		column.Schema = append(column.Schema, o.grown(joinPath(path, member.Name), member, sample, depth+1))
	}
	for _, member := range sample.Members {
		if Find(existing.Schema, member.Name) != nil || nameFault(member.Name) != "" {
			continue
		}
		if added := o.inferColumn(path, member, depth+1); added != nil {
			column.Schema = append(column.Schema, added)
		}
	}
	return &column
}

// keyColumn is for a sample of one key. It returns nil for a key that is null as a whole.
func (o typing) keyColumn(member *infer.Member) (*bq.FieldSchema, error) {
	if fault := nameFault(member.Name); fault != "" {
		return nil, &Error{Column: member.Name, Reason: fault}
	}
	if member.Count == 0 && o.role == Key {
		return nil, nil
	}
	column := o.inferColumn("", member, 0)
	if column == nil || hasJSON(column) {
		return nil, &Error{Column: member.Name, Reason: "it is part of the key, and no type that a key may have follows from its value; see schemalessColumnTypes"}
	}
	return column, nil
}

func hasJSON(c *bq.FieldSchema) bool {
	return c.Type == bq.JSONFieldType || slices.ContainsFunc(c.Schema, hasJSON)
}

// inferColumn returns nil if nothing decides the type yet. JSON takes what no other type would hold without a loss.
func (o typing) inferColumn(parent string, member *infer.Member, depth int) *bq.FieldSchema {
	path, item := joinPath(parent, member.Name), &member.Sample
	column := &bq.FieldSchema{Name: member.Name, Description: describeInferred(member)}
	if member.Kind == infer.Array {
		column.Repeated, item = true, member.Elem
	}
	switch pin := o.Pins.Of(path); {
	case pin == bq.JSONFieldType:
	case strings.EqualFold(path, o.PartitionColumn):
		if pin == "" {
			pin = bq.TimestampFieldType
		}
		return &bq.FieldSchema{Name: member.Name, Type: pin}
	case member.Kind == infer.Nothing && (o.role == Content || depth == 0):
		return nil
	case pin != "":
		return &bq.FieldSchema{Name: member.Name, Type: pin, Repeated: column.Repeated}
	case member.Kind == infer.Nothing:
		return &bq.FieldSchema{Name: member.Name, Type: bq.StringFieldType} // A key cannot gain a field later.
	case o.inferType(column, path, item, depth):
		return column
	}
	return &bq.FieldSchema{Name: member.Name, Type: bq.JSONFieldType, Description: column.Description}
}

// inferType completes a column for its values, or for their elements, unless only JSON holds them.
func (o typing) inferType(column *bq.FieldSchema, path string, item *infer.Sample, depth int) bool {
	column.Type = inferredTypes[item.Kind]
	wraps := column.Repeated && o.ArrayNulls == ArrayNullsWrapped && item.Kind != infer.Object
	switch limits := decimalLimits[bq.BigNumericFieldType]; {
	case column.Type == "", item.Kind == infer.Number && !item.Numbers.Fit(limits.whole, limits.fraction):
		return false
	case column.Repeated && item.HasNull && !wraps && o.ArrayNulls != ArrayNullsDropped:
		return false
	case (wraps || item.Kind == infer.Object) && depth >= maxDepth:
		return false
	case item.Kind == infer.Object:
		return o.inferMembers(column, path, item, depth)
	case item.Kind == infer.Number && o.role != Content && !item.Numbers.NotInteger:
		column.Type = bq.IntegerFieldType
	}
	if wraps {
		column.Type, column.Schema = bq.RecordFieldType, bq.Schema{{Name: boxMember, Type: column.Type, Description: inferredMark}}
	}
	return true
}

func (o typing) inferMembers(column *bq.FieldSchema, path string, object *infer.Sample, depth int) bool {
	if len(object.Members) > maxInferredMembers {
		return false
	}
	for _, member := range object.Members {
		if member.Shared || nameFault(member.Name) != "" {
			return false
		}
		if added := o.inferColumn(path, member, depth+1); added != nil {
			column.Schema = append(column.Schema, added)
		}
	}
	return len(column.Schema) > 0
}
