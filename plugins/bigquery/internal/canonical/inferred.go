package canonical

import (
	"encoding/json"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
)

// isInferred reports whether a column was made for schemaless values. An empty one may have come
// before the column did, so there it counts as null on both sides.
func isInferred(c *bq.FieldSchema) bool {
	return strings.Contains(c.Description, "Inferred from JSON.")
}

// isEmpty is true for null, an array without elements, and an object of such values.
func isEmpty(v connect.Value) bool {
	if v.Type() == connect.TypeMap {
		return !slices.ContainsFunc(v.Entries(), func(e connect.Entry) bool { return !isEmpty(e.Value) })
	}
	return v.IsNull() || v.Type() == connect.TypeArray && len(v.Elems()) == 0
}

func isEmptyJSON(text string) bool {
	var document any
	return json.Unmarshal([]byte(text), &document) == nil && isEmptyDocument(document)
}

func isEmptyDocument(document any) bool {
	switch v := document.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		for _, member := range v {
			if !isEmptyDocument(member) {
				return false
			}
		}
		return true
	}
	return document == nil
}
