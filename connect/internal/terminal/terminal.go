// Package terminal keeps users' text from steering a terminal, shows progress, and reads the times that users type.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable spells out control characters, and bytes that are not UTF-8, as Go does.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// Page is a text of printable lines. The zero value is empty.
type Page struct{ text strings.Builder }

// Line adds one.
func (p *Page) Line(format string, args ...any) {
	p.text.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (p *Page) String() string { return p.text.String() }

// PrintableLines is [Printable] for a text whose line breaks and indentation are to stay.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		rest := strings.TrimLeft(line, "\t")
		lines[i] = line[:len(line)-len(rest)] + Printable(rest)
	}
	return strings.Join(lines, "\n")
}
