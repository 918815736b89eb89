// Package settings reads the worker's own config.
package settings

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lockstep/lockstep/connect/properties"
)

// MaxFileBytes limits a config file, and the body of a request.
const MaxFileBytes = 1 << 20

// Text returns r without the byte order mark that Windows editors add, and UTF-16 as UTF-8.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// CheckUTF8 refuses text in another encoding, in which a password would be wrong without a word.
func CheckUTF8(text []byte) error {
	if i := slices.IndexFunc(slices.Collect(bytes.Lines(text)), func(line []byte) bool { return !utf8.Valid(line) }); i >= 0 {
		return fmt.Errorf("line %d is not UTF-8: save the file in that encoding", i+1)
	}
	return nil
}

// ReadFile returns the text of a config file.
func ReadFile(path string) ([]byte, error) {
	text, err := readFile(path)
	if err := CheckUTF8(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(Text(file), MaxFileBytes+1))
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, MaxFileBytes)
	}
	return text, err
}

// FromFile reads a Java properties file.
func FromFile(path string) (map[string]string, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	props, err := properties.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return props, nil
}
