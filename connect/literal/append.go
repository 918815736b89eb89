package literal

import (
	"encoding/base64"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javatext"
)

// Append appends a value that is not null as SimpleHeaderConverter writes it. For a header
// whose type that converter has guessed, this is the text that it had, without blanks between items. The schema may be nil.
func Append(dst []byte, schema *connect.Schema, value connect.Value) []byte {
	switch {
	case value.Type() == connect.TypeString:
		return append(dst, value.Text()...)
	case value.Type() == connect.TypeBytes && (schema == nil || schema.Name != connect.LogicalDecimal):
		return base64.StdEncoding.AppendEncode(dst, value.Bytes())
	}
	return appendItem(dst, schema, value)
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendItem appends a value as it is written inside a container.
func appendItem(dst []byte, schema *connect.Schema, value connect.Value) []byte {
	if text, isTime := AppendTime(dst, schema, value); isTime {
		return text
	}
	if schema == nil {
		schema = new(connect.Schema)
	}
	switch typ := value.Type(); {
	case typ == connect.TypeString:
		return append(append(append(dst, '"'), escaper.Replace(value.Text())...), '"')
	case typ == connect.TypeBytes && schema.Name != connect.LogicalDecimal:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value.Bytes()), '"')
	case typ == connect.TypeArray:
		dst = append(dst, '[')
		for i, elem := range value.Elems() {
			dst = appendItem(separate(dst, i), schema.Elem, elem)
		}
		return append(dst, ']')
	case typ == connect.TypeMap:
		dst = append(dst, '{')
		for i, e := range value.Entries() {
			dst = append(appendItem(separate(dst, i), schema.Key, e.Key), ':')
			dst = appendItem(dst, schema.Elem, e.Value)
		}
		return append(dst, '}')
	case typ == connect.TypeStruct && len(schema.Fields) == len(value.Fields()):
		return appendStruct(dst, schema.Fields, value.Fields())
	}
	return javatext.Append(dst, schema, value)
}

func appendStruct(dst []byte, fields []connect.Field, values []connect.Value) []byte {
	dst = append(dst, '{')
	for i, value := range values {
		if value.IsNull() && !fields[i].Schema.Optional {
			value = fields[i].Schema.Default
		}
		dst = append(appendItem(separate(dst, i), nil, connect.StringValue(fields[i].Name)), ':')
		dst = appendItem(dst, fields[i].Schema, value)
	}
	return append(dst, '}')
}

func separate(dst []byte, i int) []byte {
	if i == 0 {
		return dst
	}
	return append(dst, ',')
}
