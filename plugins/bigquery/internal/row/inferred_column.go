package row

import (
	"fmt"
	"strconv"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/infer"
)

// inferredMark is in the description of a column whose type was inferred. Nobody chose that type, so the column
// converts no value of another kind: "007" would become 7. The mark is in the table so that every task knows.
const inferredMark = "Inferred from JSON."

// fieldMark follows the [inferredMark], with the field's name in quotes, if the column's name is another.
const fieldMark = inferredMark + " The field is "

func describeInferred(member *infer.Member) string {
	if member.Field == member.Name {
		return inferredMark
	}
	return description(fieldMark + strconv.Quote(member.Field) + ".")
}

// inferredField returns the name of the field that an inferred column was made for.
func inferredField(c *bq.FieldSchema) string {
	_, rest, _ := strings.Cut(c.Description, fieldMark)
	quoted, _ := strconv.QuotedPrefix(rest)
	if field, err := strconv.Unquote(quoted); err == nil {
		return field
	}
	return c.Name
}

func (c *column) isFor(field string) bool { return !c.inferred || field == c.field }

// checkField keeps an inferred column to its own field. One whose name differs by case or by sanitising may mean something else.
func (c *column) checkField(name string, v connect.Value) error {
	if c.isFor(name) || infer.IsEmpty(v) {
		return nil
	}
	return c.refuse(fmt.Sprintf("it was made for the field %q, and the field %q would share it; "+
		"rename that with ReplaceField, or set schemalessOverflowColumn", c.field, name))
}

// isOfKind reports whether a single value is of the kind that an inferred column was made for.
func (c *column) isOfKind(v connect.Value) bool {
	kind := infer.KindOf(v)
	return c.Type == bq.JSONFieldType || c.Type == inferredTypes[kind] || c.Type == bq.IntegerFieldType && kind == infer.Number
}

// takesForNull reports whether a field's value is an empty one of another kind than its inferred column. It decided nothing, so it must fit any.
func (c *column) takesForNull(v connect.Value) bool {
	if !c.inferred || !infer.IsEmpty(v) {
		return false
	}
	if c.Repeated {
		return v.Type() != connect.TypeArray
	}
	return !c.isOfKind(v)
}
