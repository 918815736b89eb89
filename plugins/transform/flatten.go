package transform

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// Each new name repeats those of its parents, so a small record could have huge ones.
const maxFlatNameBytes = 16 << 20

var errLongNames = fmt.Errorf("the flattened names would have more than %d bytes together", maxFlatNameBytes)

type flatten struct {
	part        part
	delimiter   string
	useDefaults bool

	plans connect.SchemaCache[*connect.Schema]
	arena arena.Arena
	// nameBytes is the length of the names made so far, for one schema or schemaless value.
	nameBytes int
}

func newFlatten(p part) connect.Transform { return &flatten{part: p} }

func (f *flatten) Define(def *connect.ConfigDef) {
	def.String(&f.delimiter, "delimiter", "What joins a parent's name to its field's.").Default(".").Importance(connect.ImportanceMedium)
	defineUseDefaults(def, &f.useDefaults)
}

func (f *flatten) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	data := f.part.of(record)
	schema, value, err := data.Decode(ctx)
	if err != nil || value.IsNull() {
		return err == nil, err
	}
	if err := field.Require("flattening", schema, value); err != nil {
		return false, err
	}
	f.nameBytes = 0
	if schema == nil {
		flat := flatMap{taken: make(map[string]bool), entries: make([]connect.Entry, 0, len(value.Entries()))}
		if err := f.addEntries(&flat, "", value); err != nil {
			return false, err
		}
		*data = connect.NewData(nil, connect.MapValue(flat.entries...))
		return true, nil
	}
	flat, err := f.plans.Get(schema, f.plan)
	if err != nil {
		return false, err
	}
	f.arena.StartRecord()
	*data = connect.NewData(flat, connect.StructValue(f.appendLeaves(f.arena.Values.Take(len(flat.Fields))[:0], schema, value)...))
	return true, nil
}

func (f *flatten) Recycle() { f.arena.Recycle() }

func (f *flatten) join(prefix, name string) (string, error) {
	if prefix == "" {
		return name, nil
	}
	if f.nameBytes += len(prefix) + len(f.delimiter) + len(name); f.nameBytes > maxFlatNameBytes {
		return "", errLongNames
	}
	return prefix + f.delimiter + name, nil
}

func (f *flatten) plan(schema *connect.Schema) (flat *connect.Schema, err error) {
	flat = field.Basics(schema)
	if flat.Fields, err = f.appendFields(nil, "", *schema); err != nil {
		return nil, err
	}
	return flat, field.CheckNames(flat.Fields)
}

// appendFields hands a parent's optionality and default down to its fields.
func (f *flatten) appendFields(fields []connect.Field, prefix string, parent connect.Schema) ([]connect.Field, error) {
	for i, member := range parent.Fields {
		name, err := f.join(prefix, member.Name)
		if err != nil {
			return nil, err
		}
		schema := *member.Schema
		schema.Optional = schema.Optional || parent.Optional
		if schema.Default.IsNull() && !parent.Default.IsNull() {
			schema.Default = parent.Default.Fields()[i]
		}
		switch {
		case schema.Type == connect.TypeMap:
			return nil, field.Errorf("Flatten transformation does not support MAP for record with schemas (for field %s).", name)
		case hasLeaves(&schema):
			if fields, err = f.appendFields(fields, name, schema); err != nil {
				return nil, err
			}
		default:
			fields = append(fields, connect.Field{Name: name, Schema: &schema})
		}
	}
	return fields, nil
}

// hasLeaves is false for a decimal that only has the form of a struct.
func hasLeaves(schema *connect.Schema) bool {
	return schema.Type == connect.TypeStruct && logical.Of(schema).Kind != logical.Decimal
}

// appendLeaves appends a null for each leaf of a null struct, whatever their defaults.
func (f *flatten) appendLeaves(leaves []connect.Value, schema *connect.Schema, value connect.Value) []connect.Value {
	for i, member := range schema.Fields {
		var v connect.Value
		if !value.IsNull() {
			if v = value.Fields()[i]; v.IsNull() {
				v = field.Fallback(member.Schema, f.useDefaults)
			}
		}
		if hasLeaves(member.Schema) {
			leaves = f.appendLeaves(leaves, member.Schema, v)
		} else {
			leaves = append(leaves, v)
		}
	}
	return leaves
}

// flatMap is a map that is being built.
type flatMap struct {
	entries []connect.Entry
	taken   map[string]bool
}

func (f *flatten) addEntries(flat *flatMap, prefix string, value connect.Value) error {
	for _, e := range value.Entries() {
		if e.Key.Type() != connect.TypeString {
			return field.Errorf("Flatten transformation does not support keys of type %v", e.Key.Type())
		}
		name, err := f.join(prefix, e.Key.Text())
		if err != nil {
			return err
		}
		switch {
		case e.Value.Type() == connect.TypeMap:
			if err := f.addEntries(flat, name, e.Value); err != nil {
				return err
			}
		case flat.taken[name]:
			return fmt.Errorf("%w: choose a delimiter that no name contains", field.DuplicateName(name))
		default:
			flat.taken[name] = true
			flat.entries = append(flat.entries, connect.Entry{Key: connect.StringValue(name), Value: e.Value})
		}
	}
	return nil
}
