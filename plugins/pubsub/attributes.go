package pubsub

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
)

// The service's limits on attributes. An ordering key has those of a value.
const (
	maxAttributes          = 100
	maxAttributeNameBytes  = 256
	maxAttributeValueBytes = 1024
	reservedPrefix         = "goog"
)

type attributes map[string]string

// set gives the name to the later of two values, as Google's connector does. The earlier one gets a leading underscore.
func (a attributes) set(name, value string) {
	// Beyond the limit the message is refused anyway, and each further header of one name would move all the others.
	for len(a) <= maxAttributes {
		earlier, taken := a[name]
		if a[name] = value; !taken || earlier == value {
			return
		}
		name, value = "_"+name, earlier
	}
}

func (a attributes) setValue(name string, schema *connect.Schema, v connect.Value) error {
	if !isNested(v) {
		a.set(name, keyText(schema, v))
		return nil
	}
	text, err := dataAsText(schema, v)
	a.set(name, string(text))
	return err
}

// setHeaders gives each the text that it had before the default converter guessed its type.
func (a attributes) setHeaders(ctx context.Context, headers []connect.Header) error {
	for i := range headers {
		schema, v, err := headers[i].Value.Decode(ctx)
		if err != nil {
			return err
		}
		var text []byte
		if !v.IsNull() {
			text = literal.Append(nil, schema, v)
		}
		a.set(headers[i].Key, string(text))
	}
	return nil
}

func (a attributes) check() error {
	const remedy = "drop or shorten fields and headers with a transform, or publish the whole value with ByteArrayConverter"
	if len(a) > maxAttributes {
		return fmt.Errorf("the message has more than %d attributes; %s", maxAttributes, remedy)
	}
	for name, value := range a {
		if err := checkAttribute(name, value); err != nil {
			return fmt.Errorf("attribute %.100q: %w; %s", name, err, remedy)
		}
	}
	return nil
}

func checkAttribute(name, value string) error {
	switch {
	case name == "" || len(name) > maxAttributeNameBytes || strings.HasPrefix(name, reservedPrefix):
		return fmt.Errorf("its name must have 1 to %d bytes, and not begin with %s", maxAttributeNameBytes, reservedPrefix)
	case len(value) > maxAttributeValueBytes:
		return fmt.Errorf("its value has %d bytes, and Pub/Sub takes %d", len(value), maxAttributeValueBytes)
	case !utf8.ValidString(name) || !utf8.ValidString(value):
		return errors.New("it is not UTF-8")
	}
	return nil
}
