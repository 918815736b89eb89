package worker

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// printable is a result or a plan: JSON by its fields, or text for a person.
type printable interface{ Text() string }

// printReport writes a command's result as its text, or as JSON.
func printReport(out io.Writer, report printable, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(out, report.Text())
		return err
	}
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	// JSON allows the controls from DEL on, and some terminals obey them.
	for _, r := range encoded.String() {
		if r > '~' && unicode.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}
