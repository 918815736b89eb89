package opensearch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/connect"
)

// routingType is what chooses a document's shard, if not its ID.
type routingType string

const (
	routeNone    routingType = "none"
	routeByKey   routingType = "key"
	routeByValue routingType = "value"
)

type routingConfig struct {
	by      routingType
	pointer jsontext.Pointer
	path    []string
}

func (c *config) defineRouting(def *connect.ConfigDef) {
	r := &c.routing
	def.Group("Routing")
	connect.Enum(def, &r.by, "routing.type", "Whether a document is routed to its shard by its ID, by the key, or by a field of the value.",
		routeNone, routeByKey, routeByValue).Default(string(routeNone)).Check(func() error {
		switch {
		case r.by != routeNone && c.resources.streams():
			return errors.New("a data stream takes no custom routing")
		case r.by == routeByValue && c.onNull == behaviorDelete:
			return errors.New("a tombstone has no value to route its delete by; change behavior.on.null.values")
		default:
			return nil
		}
	})
	def.Func(connect.ConfigString, "routing.type.record.value.path", "A JSON Pointer to the field to route by. "+
		"It must hold a number or a non-empty string.", func(text string) error {
		if r.pointer = jsontext.Pointer(text); !r.pointer.IsValid() {
			return errors.New("a JSON Pointer has the form /customer/id")
		}
		r.path = slices.Collect(r.pointer.Tokens())
		return nil
	}).Check(func() error {
		if (r.by == routeByValue) != (r.pointer != "") {
			return errors.New("it goes together with routing.type=value")
		}
		return nil
	})
}

var errNoRoutingKey = errors.New("routing.type is key, and the key is null or empty")

// routing returns text that is valid until b's scratch is next used.
func (b *bulk) routing(ctx context.Context, c *routingConfig, to *target, record *connect.Record, document []byte) (string, outcome) {
	if c.by == routeByKey {
		text, failure := b.keyText(ctx, record, "a routing value", errNoRoutingKey)
		if failure.verdict == settled && text == "" {
			failure = outcome{invalid, errNoRoutingKey}
		}
		return text, failure
	}
	value := b.finder.find(document, c.path)
	if value.Kind() == '0' || value.Kind() == '"' {
		value = b.findAsSent(ctx, to, &record.Value, c.path)
	}
	b.scratch = b.scratch[:0]
	switch value.Kind() {
	case '0':
		b.scratch = append(b.scratch, value...)
	case '"':
		// What is not UTF-8 is replaced, which is as good a route.
		b.scratch, _ = jsontext.AppendUnquote(b.scratch, value)
	default:
	}
	if len(b.scratch) == 0 {
		return "", outcome{invalid, fmt.Errorf("the value has no number or non-empty string at %s (routing.type.record.value.path)", c.pointer)}
	}
	return connect.SharedStringValue(b.scratch).Text(), outcome{}
}

// findAsSent returns the JSON to route by. Stored documents are found by it, so it may never
// change, and cannot be the document's: there the form of a time or a decimal follows the mapping.
func (b *bulk) findAsSent(ctx context.Context, to *target, data *connect.Data, path []string) jsontext.Value {
	if text, ok := data.PlainJSON(); ok {
		return b.finder.find(text, path)
	}
	schema, v, _ := data.Decode(ctx) // It has been decoded for the document.
	for ; len(path) > 0; path = path[1:] {
		part, found := partAt(to.maps, schema, v, path[0])
		if !found {
			break
		}
		schema, v = part.schema, part.value
	}
	// Finer digits have no say in the route.
	if _, long := v.Digits(); long {
		v = connect.Float64Value(v.Float())
	} else if v.Nanos() != 0 {
		schema, v = nil, connect.Int64Value(v.Int())
	}
	format := connect.JSONFormat{Maps: to.maps}
	if to.infersMapping {
		format.Decimals = connect.DecimalFloat
	}
	text, _ := connect.AppendJSON(nil, schema, v, format) // Without a text there is no route.
	return b.finder.find(text, path)
}

// partAt takes one step of a path, except into a map that is written as a list.
func partAt(maps connect.MapFormat, schema *connect.Schema, v connect.Value, step string) (_ keyField, found bool) {
	switch v.Type() {
	case connect.TypeArray:
		if i, err := strconv.ParseUint(step, 10, 31); err == nil && int(i) < len(v.Elems()) {
			_, elem := partsOf(schema)
			return keyField{schema: elem, value: v.Elems()[i]}, true
		}
	case connect.TypeMap:
		if _, isList := mapShape(maps, schema, v.Entries()); isList {
			return keyField{}, false
		}
	default:
	}
	for _, f := range fieldsOfKey(schema, v) {
		if f.name == step {
			return f, true
		}
	}
	return keyField{}, false
}
