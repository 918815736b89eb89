package opensearch

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// mapping describes a field, or with only Properties an object or an index.
type mapping struct {
	Type            string             `json:"type,omitzero"`
	Format          string             `json:"format,omitzero"`
	IgnoreAbove     int                `json:"ignore_above,omitzero"`
	IgnoreMalformed bool               `json:"ignore_malformed,omitzero"`
	Fields          map[string]mapping `json:"fields,omitempty"`
	Properties      map[string]mapping `json:"properties,omitempty"`

	// The rest is only read, and may be spelled as a boolean or as a string.
	Indexed    jsontext.Value               `json:"index,omitzero"`
	DocValues  jsontext.Value               `json:"doc_values,omitzero"`
	Enabled    jsontext.Value               `json:"enabled,omitzero"`
	Subobjects jsontext.Value               `json:"subobjects,omitzero"`
	Dynamic    jsontext.Value               `json:"dynamic,omitzero"`
	Templates  []map[string]dynamicTemplate `json:"dynamic_templates,omitzero"`
}

func isOff(setting jsontext.Value) bool {
	return string(setting) == "false" || string(setting) == `"false"`
}

func (m mapping) isObject() bool { return m.Type == "" || m.Type == "object" || m.Type == "nested" }

func (m mapping) isDate() bool { return m.Type == "date" || m.Type == "date_nanos" }

var exactText = map[string]mapping{"keyword": {Type: "keyword", IgnoreAbove: 256}}

// With ignore_malformed, a value that the type has no place for, such as NaN or infinity, stays in _source.
var (
	plainMappings = map[connect.Type]mapping{
		connect.TypeBoolean: {Type: "boolean"},
		connect.TypeInt8:    {Type: "byte"},
		connect.TypeInt16:   {Type: "short"},
		connect.TypeInt32:   {Type: "integer"},
		connect.TypeInt64:   {Type: "long"},
		connect.TypeFloat32: {Type: "float", IgnoreMalformed: true},
		connect.TypeFloat64: {Type: "double", IgnoreMalformed: true},
		connect.TypeString:  {Type: "text", Fields: exactText},
		connect.TypeBytes:   {Type: "binary"},
	}
	// No numeric type holds every decimal, so the keyword is there to tell neighbours apart.
	decimalMapping = mapping{Type: "double", IgnoreMalformed: true, Fields: exactText}
	// In the default order, 2024 milliseconds are read as the year 2024.
	millisMapping = mapping{Type: "date", Format: "epoch_millis||strict_date_optional_time"}
	// The two patterns take years of more than four digits.
	dateMapping = mapping{Type: "date", Format: "strict_date_optional_time||uuuu-MM-dd||uuuu-MM-dd'T'HH:mm:ss.SSSSSSSSSX||epoch_millis", IgnoreMalformed: true}
	// A date is indexed by the millisecond, and a date_nanos only from 1970 to 2262.
	fineDateMapping = mapping{
		Type: "date", Format: dateMapping.Format, IgnoreMalformed: true,
		Fields: map[string]mapping{"nanos": {Type: "date_nanos", IgnoreMalformed: true}},
	}
	// Times of day sort as text, up to 24:00:00, which no date format reads.
	clockMapping = mapping{Type: "keyword"}
	// dynamicObject leaves the members of an object to dynamic mapping.
	dynamicObject = mapping{Type: "object"}
)

// timeType is a logical type of dates or times.
type timeType struct {
	logical.Type
	// prefersMillis is set for Connect's Time and Timestamp, which readers know as that number.
	prefersMillis bool
}

// timeTypeOf takes the name of the schema, or the one that a value without a schema is marked with.
func timeTypeOf(t logical.Type, name string) timeType {
	return timeType{t, name == connect.LogicalTime || name == connect.LogicalTimestamp}
}

func (t timeType) mapping() mapping {
	switch {
	case t.prefersMillis:
		return millisMapping
	case t.Kind == logical.Time:
		return clockMapping
	case t.Kind == logical.Timestamp && t.Unit != time.Millisecond:
		return fineDateMapping
	default:
		return dateMapping
	}
}

// inferMapping describes values of schema as the encoder writes them. The schemas
// that enclose it keep a recursive one from unfolding for ever.
func inferMapping(schema *connect.Schema, maps connect.MapFormat, enclosing []*connect.Schema) mapping {
	if slices.Contains(enclosing, schema) {
		return dynamicObject
	}
	enclosing = append(enclosing, schema)

	switch t := logical.Of(schema); {
	case t.Kind == logical.Decimal:
		return decimalMapping
	case isTime(t):
		return timeTypeOf(t, schema.Name).mapping()
	case schema.Type == connect.TypeArray:
		return inferMapping(schema.Elem, maps, enclosing)
	case schema.Type == connect.TypeMap:
		if schema.Key.Type == connect.TypeString && maps != connect.MapEntries {
			return dynamicObject
		}
		return mapping{Properties: map[string]mapping{
			"key":   inferMapping(schema.Key, maps, enclosing),
			"value": inferMapping(schema.Elem, maps, enclosing),
		}}
	case schema.Type == connect.TypeStruct:
		if len(schema.Fields) == 0 {
			return dynamicObject // OpenSearch refuses a field with neither type nor properties
		}
		properties := make(map[string]mapping, len(schema.Fields))
		for _, field := range schema.Fields {
			properties[field.Name] = inferMapping(field.Schema, maps, enclosing)
		}
		return mapping{Properties: properties}
	default:
		return plainMappings[schema.Type]
	}
}

func isTime(t logical.Type) bool {
	return t.Kind == logical.Date || t.Kind == logical.Timestamp || t.Kind == logical.Time
}
