package opensearch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/lockstep/lockstep/connect"
)

// prepareIndex makes sure that the target's index exists, and maps the stamp and the
// schema's fields. Each step can be repeated, so tasks and concurrent writes need
// not agree on who takes it.
func (t *task) prepareIndex(ctx context.Context, to *target, schema *connect.Schema) (err error) {
	if !to.infersMapping {
		schema = nil
	}
	if to.exists.Load() && (schema == nil || to.fields.Load().covers(schema, to.maps)) || t.client == nil {
		return nil
	}
	var inferred map[string]mapping
	if schema != nil {
		inferred = inferMapping(schema, to.maps, nil).Properties
	}
	created := false
	if !to.exists.Load() {
		if err := t.client.checkIndexMap(ctx, &t.config.resources, to.route.topic); err != nil {
			return err
		}
		if created, err = t.ensureIndex(ctx, to.index, inferred); err != nil {
			return harmless(fmt.Errorf("prepare index %s: %w", to.index, err))
		}
	}
	if len(inferred) > 0 {
		_, err = t.addFields(ctx, to, func(known *indexFields) map[string]mapping {
			if created {
				return known.absent(inferred, mapsAll)
			}
			return known.lackingOf(inferred)
		})
	}
	to.exists.Store(err == nil)
	return err
}

// prepareIndexFor is prepareIndex ahead of a record's write. Whatever is wrong
// with the record is left for that to report.
func (t *task) prepareIndexFor(ctx context.Context, to *target, record *connect.Record) error {
	value, _ := to.readValue(ctx, &record.Value)
	return t.prepareIndex(ctx, to, value.schema)
}

// forgetIndex has the index prepared again before its next document.
func (t *target) forgetIndex() {
	t.exists.Store(false)
	t.fields.Store(nil)
	t.plain.Store(false)
	t.prolonged.Store(nil)
}

// ensureIndex creates an index without the inferred fields, which would replace those of the user's templates.
func (t *task) ensureIndex(ctx context.Context, index string, inferred map[string]mapping) (created bool, err error) {
	stamp := t.stamps.fields()
	// Asking first works for an alias, and for a user who may not create indexes.
	err = t.client.call(ctx, http.MethodHead, "/"+index, nil, nil)
	switch resources := &t.config.resources; {
	case !answered(err, (*serverError).notFound):
	case resources.mustExist():
		return false, errors.New("it does not exist, and " + resources.declaration())
	case resources.scheme.isSet():
		err = t.client.createUntemplatedStream(ctx, index)
	case resources.streams():
		err = t.createStream(ctx, index, maps.Clone(inferred))
	default:
		if err = t.client.call(ctx, http.MethodPut, "/"+index, indexDefinition{mapping{Properties: stamp}}, nil); err == nil {
			return true, nil
		}
	}
	if err != nil && !answered(err, (*serverError).alreadyExists) {
		return false, err
	}
	if len(stamp) == 0 {
		return false, nil
	}
	return false, t.client.mapStamp(ctx, index, stamp)
}

type indexDefinition struct {
	Mappings mapping `json:"mappings,omitzero"`
}

func merged(fields, overrides map[string]mapping) map[string]mapping {
	if len(overrides) == 0 {
		return fields
	}
	all := make(map[string]mapping)
	maps.Copy(all, fields)
	maps.Copy(all, overrides)
	return all
}

// mappings returns that of each index behind a name, which may be an alias or a data stream.
func (c *client) mappings(ctx context.Context, name string) (indexes map[string]indexDefinition, err error) {
	err = c.call(ctx, http.MethodGet, "/"+name+"/_mapping", nil, &indexes)
	return indexes, err
}

func (c *client) putMapping(ctx context.Context, index string, fields map[string]mapping) error {
	return c.call(ctx, http.MethodPut, "/"+index+"/_mapping", mapping{Properties: fields}, nil)
}

// mapStamp adds the stamp to each mapping that lacks it.
func (c *client) mapStamp(ctx context.Context, index string, stamp map[string]mapping) error {
	indexes, err := c.mappings(ctx, index)
	if err != nil {
		return err
	}
	for name, existing := range indexes {
		missing, err := existing.Mappings.lackingStamp(stamp)
		if err == nil && len(missing) > 0 {
			err = c.putMapping(ctx, name, missing)
		}
		if err != nil {
			return fmt.Errorf("map the stamp in %s: %w", name, err)
		}
	}
	return nil
}

// lackingStamp returns the stamp's fields that are not mapped. One that is mapped so
// that it cannot be searched is an error: every record would seem to be missing.
func (m mapping) lackingStamp(stamp map[string]mapping) (map[string]mapping, error) {
	if isOff(m.Enabled) {
		return nil, errors.New(`the mapping has "enabled": false, so no field can be searched`)
	}
	missing := make(map[string]mapping)
	for name, want := range stamp {
		got, mapped := m.Properties[name]
		usable := got.Type == want.Type || name == fieldSource && got.Type == "text"
		if !mapped {
			missing[name] = want
		} else if !usable || isOff(got.Indexed) || isOff(got.DocValues) {
			return nil, fmt.Errorf("the field %s must be a %s, indexed and with doc values", name, want.Type)
		}
	}
	return missing, nil
}
