package transform

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// headerToValue is Debezium's transform that turns headers into fields.
type headerToValue struct {
	headers     []string
	targets     []headerTarget
	operation   string
	useDefaults bool

	// current is the value of the header at hand, and placed says that an editor has taken it.
	current connect.Value
	placed  bool
}

type headerTarget struct {
	path field.Path
	// editors is by the header's schema, which may differ from one record to the next.
	editors connect.SchemaCache[*field.Editor]
}

func (h *headerToValue) Define(def *connect.ConfigDef) {
	var paths []field.Path
	def.List(&h.headers, "headers", "The headers that become fields.").Required().Check(notEmpty(&h.headers))
	definePaths(def, new(field.V2), &paths, "fields", "The dotted path of each header's field.").Required().Check(func() error {
		if len(h.headers) != len(paths) {
			return field.Errorf("'fields' config must have the same number of elements as 'headers' config.")
		}
		h.targets = make([]headerTarget, len(paths))
		for i, path := range paths {
			h.targets[i].path = path
		}
		return nil
	})
	connect.Enum(def, &h.operation, "operation", "Whether the headers are removed (move) or stay (copy).", "move", "copy").Required()
	defineUseDefaults(def, &h.useDefaults)
}

func (h *headerToValue) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	if !slices.ContainsFunc(record.Headers, func(header connect.Header) bool { return slices.Contains(h.headers, header.Key) }) {
		return true, nil
	}
	schema, value, err := record.Value.Decode(ctx)
	if err != nil || value.IsNull() {
		return err == nil, err
	}
	if err := field.Require("Header field insertion", schema, value); err != nil {
		return false, err
	}
	var moved []string
	// As in Debezium, a new parent comes after the other new fields.
	for _, nested := range [...]bool{false, true} {
		for i := range record.Headers {
			header := &record.Headers[i]
			n := slices.Index(h.headers, header.Key)
			if n < 0 || len(h.targets[n].path) > 1 != nested {
				continue
			}
			if schema, value, err = h.place(ctx, record, &header.Value, &h.targets[n], schema, value); err != nil {
				return false, fmt.Errorf("header %s: %w", header.Key, err)
			}
			if h.placed && h.operation == "move" {
				moved = append(moved, header.Key)
			}
		}
	}
	record.Value = connect.NewData(schema, value)
	if len(moved) > 0 {
		record.Headers = slices.DeleteFunc(slices.Clone(record.Headers), func(header connect.Header) bool { return slices.Contains(moved, header.Key) })
	}
	return true, nil
}

func (h *headerToValue) place(ctx context.Context, record *connect.Record, header *connect.Data, to *headerTarget, schema *connect.Schema, value connect.Value) (
	*connect.Schema, connect.Value, error,
) {
	own, current, err := header.Decode(ctx)
	switch {
	case err != nil:
		return nil, value, err
	case own == nil && current.IsNull():
		own = &optionalStringSchema
	case own == nil && schema != nil:
		return nil, value, fmt.Errorf("it is of type %v and has no schema, which a struct's field needs", current.Type())
	}
	editor, err := to.editors.Get(own, func(own *connect.Schema) (*field.Editor, error) {
		editor := &field.Editor{Required: true, UseDefaults: h.useDefaults}
		return editor, editor.Set(to.path, own, h.take)
	})
	if err != nil {
		return nil, value, err
	}
	h.current, h.placed = current, false
	return editor.Apply(record, schema, value)
}

func (h *headerToValue) take(*connect.Record, connect.Value) (connect.Value, error) {
	h.placed = true
	return h.current, nil
}
