// Package canonical spells what a record says, and what a table holds, so that equal values
// have equal text. For null, and for an empty array, that text is "".
//
// It is the audit's judge of the row encoder, and so must never use that package.
package canonical

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"

	"github.com/lockstep/lockstep/connect/decimal"
)

// Comparable reports whether a column's values can be spelt. BigQuery rewrites those of other types in its own way.
func Comparable(c *bq.FieldSchema) bool {
	return c.Type != bq.GeographyFieldType && c.Type != bq.IntervalFieldType && c.Type != bq.RangeFieldType
}

// Stored spells a column's value, as the client library reads it from a query into a map.
func Stored(c *bq.FieldSchema, value bq.Value) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []bq.Value:
		elems := make([]string, len(v))
		for i, elem := range v {
			elems[i] = Stored(c, elem)
		}
		return spellArray(elems)
	case map[string]bq.Value:
		members := make(map[string]string, len(v))
		for _, member := range c.Schema {
			members[member.Name] = Stored(member, v[member.Name])
		}
		return spellRecord(c, members)
	case float64:
		return spellFloat(v)
	case *big.Rat:
		n, _ := decimal.Parse(bq.BigNumericString(v))
		return n.String()
	case []byte:
		return spellBytes(v)
	case time.Time:
		return spellInstant(v)
	case civil.Date:
		return spellInstant(v.In(time.UTC))
	case civil.DateTime:
		return spellInstant(v.In(time.UTC))
	case civil.Time:
		return time.Date(1, time.January, 1, v.Hour, v.Minute, v.Second, v.Nanosecond, time.UTC).Sub(time.Time{}).String()
	case string:
		if c.Type == bq.JSONFieldType && isInferred(c) && isEmptyJSON(v) {
			return ""
		}
		if c.Type == bq.JSONFieldType {
			return spellJSON([]byte(v), decimal.Number.String)
		}
		return strconv.Quote(v)
	}
	return fmt.Sprint(value)
}

func spellArray(elems []string) string {
	if len(elems) == 0 {
		return ""
	}
	return "[" + strings.Join(elems, ",") + "]"
}

func spellRecord(c *bq.FieldSchema, members map[string]string) string {
	var texts []string
	for _, member := range c.Schema {
		if text := members[member.Name]; text != "" && Comparable(member) {
			texts = append(texts, member.Name+":"+text)
		}
	}
	if len(texts) == 0 && isInferred(c) && !c.Repeated {
		return ""
	}
	return "{" + strings.Join(texts, ",") + "}"
}

// spellFloat gives a float the digits that a query shows for it.
func spellFloat(f float64) string {
	if n, finite := decimal.FromFloat(f, 64); finite {
		return n.String()
	}
	return fmt.Sprint(f)
}

func spellBytes(b []byte) string { return strconv.Quote(base64.StdEncoding.EncodeToString(b)) }

func spellInstant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// spellJSON disregards white space, escapes, the order of members and the notation of numbers.
func spellJSON(text []byte, number func(decimal.Number) string) string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return "no JSON: " + string(text)
	}
	return spellDocument(document, number)
}

func spellDocument(document any, number func(decimal.Number) string) string {
	var items []string
	switch v := document.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, strconv.Quote(name)+":"+spellDocument(v[name], number))
		}
		return "{" + strings.Join(items, ",") + "}"
	case []any:
		for _, elem := range v {
			items = append(items, spellDocument(elem, number))
		}
		return "[" + strings.Join(items, ",") + "]"
	case json.Number:
		if n, ok := decimal.Parse(v.String()); ok {
			return number(n)
		}
	case string:
		return strconv.Quote(v)
	}
	return fmt.Sprint(document)
}
