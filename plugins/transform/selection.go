package transform

import (
	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// selection takes some fields out of structs and maps.
type selection struct {
	paths       []field.Path
	useDefaults bool

	plans connect.SchemaCache[*selectionPlan]
	arena arena.Arena
}

type selectionPlan struct {
	// schema has a field for each path, under the path's last name.
	schema  *connect.Schema
	getters []field.Getter
}

// from returns a value for each path and, if there is a schema, a struct schema that describes them.
func (s *selection) from(purpose string, schema *connect.Schema, value connect.Value) (*connect.Schema, []connect.Value, error) {
	err := field.Require(purpose, schema, value)
	if err != nil {
		return nil, nil, err
	}
	s.arena.StartRecord()
	values := s.arena.Values.Take(len(s.paths))
	if schema == nil {
		for i, path := range s.paths {
			if values[i], err = path.Lookup(value); err != nil {
				return nil, nil, err
			}
		}
		return nil, values, nil
	}
	plan, err := s.plans.Get(schema, s.plan)
	if err != nil {
		return nil, nil, err
	}
	for i := range plan.getters {
		values[i] = plan.getters[i].Get(value)
	}
	return plan.schema, values, nil
}

func (s *selection) plan(schema *connect.Schema) (*selectionPlan, error) {
	plan := &selectionPlan{schema: &connect.Schema{Type: connect.TypeStruct}}
	for _, path := range s.paths {
		getter, found := path.In(schema, s.useDefaults)
		if !found {
			return nil, field.Errorf("Field does not exist: %s", path)
		}
		plan.getters = append(plan.getters, getter)
		plan.schema.Fields = append(plan.schema.Fields, connect.Field{Name: path.Name(), Schema: getter.Standalone()})
	}
	return plan, nil
}
