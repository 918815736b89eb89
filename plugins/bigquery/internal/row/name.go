package row

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Sanitize replaces what is not an ASCII letter or digit with "_", and puts one
// before a leading digit.
func Sanitize(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && isWordByte(byte(r)) {
			return r
		}
		return '_'
	}, name)
	if name != "" && isDigit(name[0]) {
		return "_" + name
	}
	return name
}

// ColumnName returns the name of the column that a field goes to.
func (o *Options) ColumnName(field string) string {
	if o.SanitizeNames {
		return Sanitize(field)
	}
	return field
}

// SameColumn reports whether two fields go to one column.
func (o *Options) SameColumn(a, b string) bool {
	return strings.EqualFold(o.ColumnName(a), o.ColumnName(b))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool { return c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

const (
	maxNameLength        = 300
	maxDescriptionLength = 1024
)

var reservedPrefixes = []string{
	"_TABLE_", "_FILE_", "_PARTITION", "_ROW_TIMESTAMP", "__ROOT__", "_COLIDENTIFIER",
	"_CHANGE_SEQUENCE_NUMBER", "_CHANGE_TYPE", "_CHANGE_TIMESTAMP",
}

var notInNames = regexp.MustCompile(`[^\pL\pM\pN\p{Pc}\p{Pd}\s&%=+:'<>#|]`)

// CheckName returns an error if BigQuery allows no column of this name.
func CheckName(name string) error {
	if fault := nameFault(name); fault != "" {
		return errors.New(fault)
	}
	return nil
}

// nameFault says why BigQuery allows no column of this name, or returns "".
func nameFault(name string) string {
	switch {
	case name == "" || utf8.RuneCountInString(name) > maxNameLength:
		return "a column's name must have 1 to 300 characters"
	case notInNames.MatchString(name):
		return "the name has a character that BigQuery does not allow; set sanitizeFieldNames=true"
	}
	for _, prefix := range reservedPrefixes {
		if strings.HasPrefix(strings.ToUpper(name), prefix) {
			return "BigQuery reserves names that begin with " + prefix
		}
	}
	return ""
}

// description cuts a doc to what a column can hold, counted the stricter way.
func description(doc string) string {
	units := 0
	for i, r := range doc {
		if units += utf16.RuneLen(r); units > maxDescriptionLength {
			return doc[:i]
		}
	}
	return doc
}
