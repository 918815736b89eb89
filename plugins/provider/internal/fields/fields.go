// Package fields picks a placeholder's key out of a secret that is a JSON object.
package fields

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Fields is a secret's values by their keys.
type Fields map[string]string

var (
	// ErrNoKey means that a secret lacks a key.
	ErrNoKey   = errors.New("it has no key")
	errNotText = errors.New("it is not text")
)

// Parse gives a value that is no string as it is written, and leaves null out. Its error quotes nothing.
func Parse(secret []byte) (Fields, error) {
	var members map[string]json.RawMessage
	if !utf8.Valid(secret) || json.Unmarshal(secret, &members) != nil {
		return nil, errors.New("it is not a JSON object")
	}
	fields := make(Fields, len(members))
	for key, written := range members {
		var text *string
		if json.Unmarshal(written, &text) != nil {
			fields[key] = string(written)
		} else if text != nil {
			fields[key] = *text
		}
	}
	return fields, nil
}

// Whole is [Parse] for a secret that is one value.
func Whole(key string, secret []byte) (Fields, error) {
	if !utf8.Valid(secret) {
		return nil, errNotText
	}
	return Fields{key: string(secret)}, nil
}

// A Reading finds the value that a placeholder's key stands for.
type Reading func(f Fields, key string) (string, error)

// Plain is the [Reading] that takes a value as it is.
func Plain(f Fields, key string) (string, error) {
	value, found := f[key]
	if !found {
		return "", fmt.Errorf("%w %s", ErrNoKey, key)
	}
	return value, nil
}

// Lenses is the [Reading] of Lenses' providers, where the start of a key says how its value is encoded.
func Lenses(f Fields, key string) (string, error) {
	value, err := Plain(f, key)
	switch start := strings.ToLower(key); {
	case err != nil:
		return "", err
	case strings.HasPrefix(start, "base64_file"), strings.HasPrefix(start, "utf8_file"):
		return "", fmt.Errorf("the key %s asks for a file, and the worker writes none: give the value as text, or mount it", key)
	case !strings.HasPrefix(start, "base64"):
		return value, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err != nil || !utf8.Valid(decoded) {
		return "", fmt.Errorf("the value of %s is not text in base64", key)
	}
	return string(decoded), nil
}

// Pick returns the values of all the keys.
func (f Fields) Pick(keys []string, read Reading) (_ map[string]string, err error) {
	values := make(map[string]string, len(keys))
	for _, key := range keys {
		if values[key], err = read(f, key); err != nil {
			return nil, err
		}
	}
	return values, nil
}
