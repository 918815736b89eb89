package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// errSchemaless is the error of [Options.Columns] for data from which no columns follow.
var errSchemaless = errors.New("the record has no schema from which to derive columns")

// The words are those of the Java connectors, which people search for.
var (
	errNotStruct = &Error{Reason: "Top-level Kafka Connect schema must be of type 'struct'"}
	errNotMap    = &Error{Reason: "Only Map objects supported in absence of schema"}
)

// Columns returns the schema of a table made for rows of a shape.
func (o *Options) Columns(shape *Shape) (bq.Schema, error) { return o.ColumnsIn(nil, shape) }

// ColumnsIn returns the columns that rows of a shape need in a table. A part that has only a sample goes by the types that the table has.
func (o *Options) ColumnsIn(table bq.Schema, shape *Shape) (bq.Schema, error) {
	var all bq.Schema
	overridden, sampled := make(map[int]bool), make(map[int]bool)
	for _, part := range shape.Parts {
		columns, err := typing{o, part.Role}.partColumns(table, part)
		if err != nil {
			return nil, err
		}
		for _, column := range columns {
			switch i := indexOf(all, column.Name); {
			case i < 0:
				overridden[len(all)], sampled[len(all)] = part.Overrides, part.Sample != nil && part.Column == ""
				all = append(all, column)
			case part.Overrides:
				all[i], overridden[i] = column, true
			case sampled[i] && !overridden[i]:
				all[i], sampled[i] = column, false // Only the records that have such a field are refused.
			case !overridden[i]:
				return nil, collision(column.Name)
			}
		}
	}
	return all, nil
}

// typing chooses the columns for one part of a row.
type typing struct {
	*Options
	role Role
}

func (o typing) partColumns(table bq.Schema, part Part) (bq.Schema, error) {
	switch {
	case part.Sample != nil:
		return o.sampledColumns(table, part)
	case part.Schema == nil, part.Column == "" && part.Schema.Type == connect.TypeMap:
		return nil, errSchemaless
	case part.Column != "":
		columns, err := o.fieldColumns("", []connect.Field{{Name: part.Column, Schema: part.Schema}}, 0)
		for _, column := range columns {
			column.Required = false
		}
		return columns, err
	case part.Schema.Type != connect.TypeStruct:
		return nil, errNotStruct
	}
	return o.fieldColumns("", part.Schema.Fields, 0)
}

func (o typing) fieldColumns(parent string, fields []connect.Field, depth int) (bq.Schema, error) {
	if depth > maxDepth {
		return nil, &Error{Column: parent, Reason: "the schema is cyclic, or nested more than 15 levels deep"}
	}
	var columns bq.Schema
	for _, field := range fields {
		if isVoid(field.Schema, 0) {
			continue
		}
		column := &bq.FieldSchema{Name: o.ColumnName(field.Name)}
		path := joinPath(parent, column.Name)
		if fault := nameFault(column.Name); fault != "" {
			return nil, &Error{Column: path, Reason: fault}
		}
		if indexOf(columns, column.Name) >= 0 {
			return nil, collision(path)
		}
		if err := o.setType(column, path, field.Schema, depth); err != nil {
			return nil, err
		}
		column.Required = !column.Repeated && !field.Schema.Optional && !o.AllNullable
		column.Description = description(field.Schema.Doc)
		columns = append(columns, column)
	}
	return columns, nil
}

func (o typing) setType(column *bq.FieldSchema, path string, s *connect.Schema, depth int) (err error) {
	if s == nil {
		return errSchemaless
	}
	switch mode := o.decimalMode(s); {
	case mode == DecimalRecord && s.Type == connect.TypeBytes:
		return o.setType(column, path, decimalRecord, depth)
	case mode != "" && mode != DecimalRecord:
		return setDecimalType(column, path, s, mode)
	case s.Type == connect.TypeMap:
		column.Repeated = true
		return o.setType(column, path, entryRecord(s), depth)
	case s.Type == connect.TypeArray && (isCollection(s.Elem) || o.wraps(s.Elem)):
		column.Repeated = true
		return o.setType(column, path, boxRecord(s.Elem), depth)
	case s.Type == connect.TypeArray:
		column.Repeated = true
		return o.setType(column, path, s.Elem, depth)
	case s.Type == connect.TypeStruct:
		column.Type = bq.RecordFieldType
		column.Schema, err = o.fieldColumns(path, s.Fields, depth+1)
	default:
		column.Type = o.scalarType(s)
	}
	return err
}

func (o typing) wraps(elem *connect.Schema) bool {
	return o.ArrayNulls == ArrayNullsWrapped && mayBeBoxed(elem) && elem.Optional
}

// decimalMode is empty for a schema that is no decimal's.
func (o typing) decimalMode(s *connect.Schema) DecimalMode {
	mode := o.Decimal
	if s.Type == connect.TypeStruct {
		mode = o.VariableDecimal
	}
	switch {
	case logical.Of(s).Kind != logical.Decimal:
		return ""
	case mode == "", mode == DecimalFloat && o.role != Content, mode == DecimalRecord && o.role == PrimaryKey:
		return DecimalExact
	}
	return mode
}

func setDecimalType(column *bq.FieldSchema, path string, s *connect.Schema, mode DecimalMode) error {
	precision, _ := intParameter(s, "connect.decimal.precision")
	scale, _ := intParameter(s, "scale")
	if mode == DecimalExact {
		column.Type = exactType(precision, scale)
		return nil
	}
	column.Type = bq.FieldType(mode)
	limits, limited := decimalLimits[column.Type]
	if !limited {
		return nil
	}
	if !limits.hold(precision, scale) {
		return &Error{Column: path, Reason: fmt.Sprintf("%s holds %d digits before the point and %d after it, "+
			"too few for precision %d and scale %d", mode, limits.whole, limits.fraction, precision, scale)}
	}
	if 0 <= scale && scale <= precision {
		column.Precision, column.Scale = precision, scale
	}
	return nil
}

// exactType takes zero for a precision or a scale that is not declared. The column gets
// neither, so it goes on fitting when the source's column is widened.
func exactType(precision, scale int64) bq.FieldType {
	switch {
	case precision > 0 && decimalLimits[bq.NumericFieldType].hold(precision, scale):
		return bq.NumericFieldType
	case decimalLimits[bq.BigNumericFieldType].hold(precision, scale):
		return bq.BigNumericFieldType
	default:
		return bq.StringFieldType
	}
}

func (l digitLimits) hold(precision, scale int64) bool {
	return scale <= l.fraction && precision-scale <= l.whole
}

// scalarType falls back on STRING, which holds any value exactly, where a primary key cannot have the usual type.
func (o typing) scalarType(s *connect.Schema) bq.FieldType {
	typ := o.usualType(s)
	if o.role == PrimaryKey && (typ == bq.BytesFieldType || typ == bq.FloatFieldType || typ == bq.TimeFieldType) {
		return bq.StringFieldType
	}
	return typ
}

func (o typing) usualType(s *connect.Schema) bq.FieldType {
	switch meaning := logical.Of(s); {
	case meaning.Unit == time.Nanosecond: // BigQuery's times end at the microsecond.
		return bq.IntegerFieldType
	case o.DebeziumTimestampAsInteger && meaning.Kind == logical.Timestamp && s.Name == "io.debezium.time.Timestamp":
		return bq.IntegerFieldType
	case meaning.Kind == logical.Date:
		return bq.DateFieldType
	case meaning.Kind == logical.Time:
		return bq.TimeFieldType
	case meaning.Kind == logical.Timestamp:
		return bq.TimestampFieldType
	case s.Type.IsInteger():
		return bq.IntegerFieldType
	case s.Type == connect.TypeFloat32, s.Type == connect.TypeFloat64:
		return bq.FloatFieldType
	case s.Type == connect.TypeBoolean:
		return bq.BooleanFieldType
	case s.Type == connect.TypeBytes:
		return bq.BytesFieldType
	default:
		return bq.StringFieldType
	}
}

// Find returns the column of a name, in any letter case, or nil.
func Find(columns bq.Schema, name string) *bq.FieldSchema {
	if i := indexOf(columns, name); i >= 0 {
		return columns[i]
	}
	return nil
}

func indexOf(columns bq.Schema, name string) int {
	return slices.IndexFunc(columns, func(c *bq.FieldSchema) bool { return strings.EqualFold(c.Name, name) })
}

func collision(path string) *Error {
	return &Error{Column: path, Reason: "two fields go to this column; names are compared after sanitising, in any letter case"}
}
