package transform

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// nameAdjustment is what stands for a character that Avro does not allow in a name.
type nameAdjustment string

const (
	adjustNone nameAdjustment = "none"
	adjustAvro nameAdjustment = "avro"
	// adjustUnicode spells out the code, after an underscore. So it escapes underscores too.
	adjustUnicode nameAdjustment = "avro_unicode"
)

func (a nameAdjustment) apply(name string) string {
	if a == adjustNone {
		return name
	}
	var adjusted strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) {
		c := rune(unit)
		isLetter, isDigit := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z', '0' <= c && c <= '9'
		switch {
		case isLetter, i > 0 && (isDigit || c == '.'):
			adjusted.WriteRune(c)
		case a == adjustUnicode && c <= 0xff:
			fmt.Fprintf(&adjusted, "_u00%x", c)
		case a == adjustUnicode:
			fmt.Fprintf(&adjusted, "_u%x", c)
		case isDigit:
			adjusted.WriteString("_" + string(c))
		default:
			adjusted.WriteByte('_')
		}
	}
	return adjusted.String()
}
