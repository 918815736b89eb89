package transform

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/literal"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// extractTopic names a record's topic after its key or value, one of their fields, or a header.
type extractTopic struct {
	part part
	// isAivens chooses Aiven's keys over Confluent's.
	isAivens bool

	name string
	// path is nil for the whole key or value.
	path        field.Path
	skipMissing bool
	getters     connect.SchemaCache[*field.Getter]
}

const jsonPathFormat = "JSON_PATH"

func newConfluentsExtractTopic(p part) connect.Transform { return &extractTopic{part: p} }

func newAivensExtractTopic(p part) connect.Transform { return &extractTopic{part: p, isAivens: true} }

func (x *extractTopic) inHeader() bool { return connect.Role(x.part) == connect.RoleHeader }

func (x *extractTopic) Define(def *connect.ConfigDef) {
	var format string
	key := "field.name"
	if !x.isAivens {
		key = "field"
		connect.Enum(def, &format, "field.format", "Whether field is a name or a JSONPath. By default it is a path if it starts with $. or $[.", "PLAIN", jsonPathFormat, "")
	}
	def.String(&x.name, key, "The field, or the header, that holds the topic. If it is empty, the whole key or value does.").Default("").Check(func() (err error) {
		switch isPath := format == jsonPathFormat || format == "" && !x.isAivens && jsonPathStart.MatchString(x.name); {
		case x.inHeader():
			return notBlank(x.name)
		case x.name == "":
		case isPath:
			x.path, err = parseJSONPath(x.name)
		default:
			x.path = field.Path{x.name}
		}
		return err
	})
	def.Bool(&x.skipMissing, "skip.missing.or.null", "Whether a record keeps its topic if that is missing, null or blank. Otherwise it is a bad record.").Default("false")
}

var (
	jsonPathStart = regexp.MustCompile(`^\$[.[]`)
	jsonPathStep  = regexp.MustCompile(`^(?:\.([^.[\]*()@?\s]+)|\["([^"\\]*)"\]|\['([^'\\]*)'\])`)
)

// parseJSONPath reads the paths that lead through names alone.
func parseJSONPath(text string) (path field.Path, err error) {
	rest := strings.TrimPrefix(text, "$")
	if rest == text && !strings.HasPrefix(text, "[") {
		rest = "." + text
	}
	for rest != "" || path == nil {
		step := jsonPathStep.FindStringSubmatch(rest)
		if step == nil {
			return nil, errors.New(`a JSONPath here is made of names alone, as in $.a.b or $["a"]["b"]`)
		}
		path, rest = append(path, step[1]+step[2]+step[3]), rest[len(step[0]):]
	}
	return path, nil
}

func (x *extractTopic) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	read := x.readPart
	if x.inHeader() {
		read = x.readHeader
	}
	topic, err := read(ctx, record)
	switch isBlank := strings.TrimSpace(topic) == ""; {
	case err != nil:
		return false, err
	case isBlank && x.skipMissing:
		return true, nil
	case isBlank:
		return false, fmt.Errorf("%s is missing, null or blank. To keep such a record's topic, set skip.missing.or.null=true", x.subject())
	}
	if err := checkTopicLength(topic); err != nil {
		return false, err
	}
	record.Topic = topic
	return true, nil
}

func (x *extractTopic) subject() string {
	switch {
	case x.inHeader():
		return "the header " + x.name
	case x.path != nil:
		return fmt.Sprintf("the field %s of the %s", x.path, connect.Role(x.part))
	default:
		return "the " + string(x.part)
	}
}

func (x *extractTopic) readHeader(ctx context.Context, record *connect.Record) (string, error) {
	for i := range slices.Backward(record.Headers) {
		if header := &record.Headers[i]; header.Key == x.name {
			schema, value, err := header.Value.Decode(ctx)
			switch {
			case err != nil:
				return "", err
			case value.Type() == connect.TypeBytes && schema != nil && schema.Name == "":
				return string(value.Bytes()), nil
			}
			return x.textOf(schema, value)
		}
	}
	return "", nil
}

func (x *extractTopic) readPart(ctx context.Context, record *connect.Record) (string, error) {
	schema, value, err := x.part.of(record).Decode(ctx)
	switch {
	case err != nil:
		return "", err
	case x.path == nil:
		return x.textOf(schema, value)
	case value.IsNull() && !x.isAivens:
		return "", nil
	}
	if err := field.Require("topic extraction", schema, value); err != nil {
		return "", err
	}
	getter, _ := x.getters.Get(schema, func(schema *connect.Schema) (found *field.Getter, _ error) {
		if getter, exists := x.path.In(schema, true); exists {
			found = &getter
		}
		return found, nil
	})
	if getter == nil {
		return "", nil
	}
	return x.textOf(getter.Schema, getter.Get(value))
}

// textOf returns a copy, since topics are kept for longer than a batch lives.
func (x *extractTopic) textOf(schema *connect.Schema, value connect.Value) (string, error) {
	switch typ := value.Type(); {
	case value.IsNull():
		return "", nil
	case typ == connect.TypeArray, typ == connect.TypeMap, typ == connect.TypeStruct, typ == connect.TypeBytes && logical.Of(schema).Kind != logical.Decimal:
		return "", fmt.Errorf("%s is of type %v, and not a string, a number or a boolean", x.subject(), typ)
	}
	// The default converter takes a header such as 2024-01-01 for a date, and this spells it as it was.
	return string(literal.Append(nil, schema, value)), nil
}
