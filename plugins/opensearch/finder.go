package opensearch

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// finder picks one value out of a JSON text, without building a tree.
type finder struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
	name    []byte
}

// find follows a path of names and array positions. It returns nil if that leads nowhere.
func (f *finder) find(text []byte, path []string) jsontext.Value {
	f.input = *bytes.NewBuffer(text)
	f.decoder.Reset(&f.input, lenientJSON)
	for _, step := range path {
		opening, err := f.decoder.ReadToken()
		found := err == nil && (opening.Kind() == '{' && f.seekMember(step) || opening.Kind() == '[' && f.seekElement(step))
		if !found {
			return nil
		}
	}
	value, err := f.decoder.ReadValue()
	if err != nil {
		return nil
	}
	// The decoder's own slice lasts only until it is used again.
	end := f.offset()
	return text[end-len(value) : end]
}

// offset is where the value that was found last ends.
func (f *finder) offset() int { return int(f.decoder.InputOffset()) }

func (f *finder) seekMember(want string) bool {
	for f.decoder.PeekKind() == '"' {
		name, err := f.decoder.ReadValue()
		if err != nil {
			return false
		}
		if f.name, _ = jsontext.AppendUnquote(f.name[:0], name); string(f.name) == want {
			return true
		}
		if f.decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

func (f *finder) seekElement(position string) bool {
	n, err := strconv.ParseUint(position, 10, 31)
	for ; err == nil && n > 0; n-- {
		err = f.decoder.SkipValue()
	}
	return err == nil
}
