package row

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// toJSON takes a string as JSON text, as insertAll does, unless it is one of the values that the column was inferred from. It writes anything else as JSON.
func (s source) toJSON(v connect.Value) (connect.Value, error) {
	text, err := s.appendDocument(s.scratch.text[:0], v)
	switch {
	case !isUTF8(v):
		return v, s.column.refuse(notUTF8)
	case err != nil:
		return v, err
	case !s.may(s.options.RoundDecimals) && hasWideNumber(text):
		return v, s.refuseLoss("JSON holds numbers as 64-bit integers or floats, and the value has one that would be rounded", "allowDecimalRounding=true")
	}
	return s.text(text)
}

func (s source) appendDocument(dst []byte, v connect.Value) ([]byte, error) {
	if v.Type() == connect.TypeString && (!s.column.inferred || s.plan != schemaless) {
		if dst = append(dst, v.Text()...); !jsontext.Value(dst).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
			return nil, s.column.refuse("text bound for JSON must be valid JSON")
		}
		if !jsontext.Value(dst).IsValid(jsontext.AllowInvalidUTF8(true)) {
			return nil, s.column.refuse("an object has two members of one name, and JSON would keep only one; a STRING column holds it")
		}
		return dst, nil
	}
	if s.plan.meaning.Kind == logical.Decimal {
		if n, ok := s.number(v); ok {
			return n.Append(dst), nil
		}
	}
	dst, err := connect.AppendJSON(dst, s.plan.schema, v, connect.JSONFormat{Decimals: connect.DecimalExact, Maps: connect.MapObjectOrEntries})
	if err != nil {
		return nil, s.column.refuse(err.Error())
	}
	return dst, nil
}

// isUTF8 reports whether all the text in a value is.
func isUTF8(v connect.Value) bool {
	isBad := func(v connect.Value) bool { return !isUTF8(v) }
	switch v.Type() {
	case connect.TypeString:
		return utf8.ValidString(v.Text())
	case connect.TypeArray:
		return !slices.ContainsFunc(v.Elems(), isBad)
	case connect.TypeStruct:
		return !slices.ContainsFunc(v.Fields(), isBad)
	case connect.TypeMap:
		return !slices.ContainsFunc(v.Entries(), func(e connect.Entry) bool { return isBad(e.Key) || isBad(e.Value) })
	default:
		return true
	}
}

// hasWideNumber reports whether a valid JSON text has a number that a JSON column would round.
func hasWideNumber(text []byte) bool {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case text[i] == '-' || isDigit(text[i]):
			end := len(text) - len(bytes.TrimLeft(text[i:], "+-.0123456789Ee"))
			if isWide(connect.SharedStringValue(text[i:end]).Text()) {
				return true
			}
			i = end - 1
		}
	}
	return false
}

func isWide(number string) bool {
	if _, beyondFloat := connect.NumberValue(number).Digits(); !beyondFloat {
		return false
	}
	_, notSigned := strconv.ParseInt(number, 10, 64)
	_, notUnsigned := strconv.ParseUint(number, 10, 64)
	return notSigned != nil && notUnsigned != nil
}
