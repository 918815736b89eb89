package opensearch

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// fieldsLife is how long a mapping is trusted with times and decimals. Another index, with
// other types, may take the name at any moment: by a rollover, or when a bulk creates it anew.
const fieldsLife = time.Second

// indexFields is the mapping of the index that takes a target's writes, as it was at one moment.
// Nil stands for one that has not been read.
type indexFields struct {
	mapping
	index  string
	readAt time.Time
	// rolledOver says that the name has earlier indexes too.
	rolledOver bool
	// closed says that the task may not read the mapping, or has failed to add to it.
	closed bool
	// hidden says that the task may not read it, and so cannot know what a date field takes a number for.
	hidden bool

	covered connect.SchemaCache[bool]
}

func (f *indexFields) isFresh() bool { return f != nil && time.Since(f.readAt) < fieldsLife }

// fieldsOf returns the target's mapping, and reads it first unless it is fresh.
func (t *task) fieldsOf(ctx context.Context, to *target) (*indexFields, error) {
	if known := to.fields.Load(); known.isFresh() {
		return known, nil
	}
	known, err := t.readFields(ctx, to)
	if err == nil {
		to.fields.Store(known)
	}
	return known, err
}

func (t *task) readFields(ctx context.Context, to *target) (*indexFields, error) {
	indexes, err := t.client.mappings(ctx, to.index)
	if answered(err, (*serverError).indexIsMissing) {
		to.forgetIndex()
	}
	switch {
	case answered(err, (*serverError).forbidsRequest):
		t.warnOnce(to, "the mapping may not be read, so times are written as ISO 8601", err)
		return &indexFields{readAt: time.Now(), closed: true, hidden: true}, nil
	case err != nil:
		return nil, harmless(fmt.Errorf("read the mapping of %s: %w", to.index, err))
	}
	if len(indexes) == 0 {
		return &indexFields{readAt: time.Now(), closed: true}, nil
	}
	// The names of a stream's indexes end in a number that rises.
	written := slices.Max(slices.Collect(maps.Keys(indexes)))
	if len(indexes) > 1 {
		alias, err := t.indexesOf(ctx, to)
		if err != nil {
			return nil, err
		}
		if _, listed := indexes[alias.written()]; listed {
			written = alias.written()
		}
	}
	return &indexFields{mapping: indexes[written].Mappings, index: written, readAt: time.Now(), rolledOver: len(indexes) > 1}, nil
}

// addFields maps what the index lacks. If OpenSearch refuses that, it judges each document by its own rules.
func (t *task) addFields(ctx context.Context, to *target, lacking func(*indexFields) map[string]mapping) (*indexFields, error) {
	known, err := t.fieldsOf(ctx, to)
	if err != nil {
		return nil, err
	}
	// The first attempt fails if another writer has just mapped one of the fields otherwise.
	const attempts = 2
	for attempt := 1; !known.closed; attempt++ {
		missing := lacking(known)
		if len(missing) == 0 {
			break
		}
		refusal := t.client.putMapping(ctx, known.index, missing)
		if answered(refusal, (*serverError).indexIsMissing) {
			to.forgetIndex()
		}
		if refusal != nil && !answered(refusal, (*serverError).refusesMapping) {
			return nil, harmless(fmt.Errorf("add to the mapping of %s: %w", known.index, refusal))
		}
		if known, err = t.readFields(ctx, to); err != nil {
			return nil, err
		}
		if attempt == attempts && len(lacking(known)) > 0 {
			known.closed = true
			t.warnOnce(to, "fields could not be added to the mapping, and are left to dynamic mapping", refusal)
		}
		to.fields.Store(known)
	}
	return known, nil
}

func (e *serverError) refusesMapping() bool {
	return (e.status == http.StatusBadRequest || e.status == http.StatusForbidden) && !connect.IsPassing(e.marked())
}

func (t *task) warnOnce(to *target, message string, err error) {
	if !to.warned.Swap(true) {
		t.env.Log.Warn(message, "index", to.index, "error", err)
	}
}

// covers reports whether a schema has nothing to add.
func (f *indexFields) covers(schema *connect.Schema, maps connect.MapFormat) bool {
	if f == nil {
		return false
	}
	covered, _ := f.covered.Get(schema, func(*connect.Schema) (bool, error) {
		return f.closed || len(f.lackingOf(inferMapping(schema, maps, nil).Properties)) == 0, nil
	})
	return covered
}

// lackingOf returns what is to be added of a schema's fields. If there are dynamic templates or earlier indexes,
// most fields are left to dynamic mapping, and only times and decimals are added, when they first occur.
func (f *indexFields) lackingOf(inferred map[string]mapping) map[string]mapping {
	if len(f.Templates) > 0 || f.rolledOver {
		return nil
	}
	return f.lacking(inferred)
}

// lacking returns the wanted fields that are not mapped, in the objects that take new ones.
func (f *indexFields) lacking(wanted map[string]mapping) map[string]mapping {
	return f.absent(wanted, takesNew)
}

// openness says whether fields may be added to an object.
type openness uint8

const (
	takesNone openness = iota
	takesNew
	// mapsAll is for an index that the task has just created, whatever its template says of dynamic fields.
	mapsAll
)

// within returns the openness of an object whose parent has this openness.
func (o openness) within(object mapping) openness {
	switch dynamic := strings.Trim(string(object.Dynamic), `"`); {
	case isOff(object.Enabled) || !object.isObject():
		return takesNone
	case o == mapsAll || dynamic == "":
		return o
	case dynamic == "true":
		return takesNew
	default:
		return takesNone
	}
}

func (m mapping) absent(wanted map[string]mapping, outer openness) map[string]mapping {
	if isOff(m.Enabled) || !m.isObject() {
		return nil
	}
	open, missing := outer.within(m), make(map[string]mapping)
	for name, want := range wanted {
		// To OpenSearch, the name a.b is that of b in the object a.
		if head, rest, dotted := strings.Cut(name, "."); dotted {
			name, want = head, mapping{Properties: map[string]mapping{rest: want}}
		}
		if have, mapped := m.Properties[name]; mapped {
			want = mapping{Type: have.Type, Properties: have.absent(want.Properties, open)}
			if len(want.Properties) == 0 {
				continue
			}
		} else if open == takesNone {
			continue
		}
		addField(missing, []string{name}, want)
	}
	return missing
}

// addField puts a field among others, and joins it with an object that has its name.
func addField(fields map[string]mapping, path []string, field mapping) {
	name := path[0]
	if len(path) > 1 {
		inner := make(map[string]mapping)
		addField(inner, path[1:], field)
		field = mapping{Properties: inner}
	}
	if other, taken := fields[name]; taken && other.Properties != nil {
		joined := maps.Clone(other.Properties)
		for inner, m := range field.Properties {
			addField(joined, []string{inner}, m)
		}
		other.Properties = joined
		field = other
	}
	fields[name] = field
}

// find returns the mapping of the field at a path, or else whether it may be added.
func (m mapping) find(path []string) (field mapping, mapped, addable bool) {
	field, open := m, takesNew
	for i, step := range path {
		for more := true; more; {
			if isOff(field.Subobjects) {
				// Its members have dots in their names.
				if flat, found := field.Properties[strings.Join(append([]string{step}, path[i+1:]...), ".")]; found {
					return flat, true, false
				}
			}
			var name string
			name, step, more = strings.Cut(step, ".")
			open = open.within(field)
			if field, mapped = field.Properties[name]; !mapped {
				field, mapped = m.templateFor(path)
				return field, mapped, !mapped && open != takesNone
			}
		}
	}
	return field, mapped, false
}

// dynamicTemplate holds what is needed to tell that one applies to a field, whatever its value.
type dynamicTemplate struct {
	Match       patterns `json:"match"`
	Unmatch     patterns `json:"unmatch"`
	PathMatch   patterns `json:"path_match"`
	PathUnmatch patterns `json:"path_unmatch"`
	ValueType   patterns `json:"match_mapping_type"`
	NotOfType   patterns `json:"unmatch_mapping_type"`
	Mapping     struct {
		Type   string `json:"type"`
		Format string `json:"format"`
	} `json:"mapping"`
}

// templateFor returns the mapping that a dynamic template gives a field for its name.
func (m mapping) templateFor(steps []string) (mapping, bool) {
	if len(m.Templates) == 0 {
		return mapping{}, false
	}
	full := strings.Join(steps, ".")
	name := full[strings.LastIndexByte(full, '.')+1:]
	for _, named := range m.Templates {
		for _, t := range named {
			if t.goesByName() && t.Match.allow(name) && t.PathMatch.allow(full) && !t.Unmatch.match(name) && !t.PathUnmatch.match(full) {
				return mapping{Type: t.Mapping.Type, Format: t.Mapping.Format}, true
			}
		}
	}
	return mapping{}, false
}

// goesByName reports whether it gives every time or decimal of certain names one type.
func (t *dynamicTemplate) goesByName() bool {
	anyValue := t.ValueType.allow("*") && !slices.ContainsFunc(t.NotOfType, func(name string) bool { return name != "object" })
	return len(t.Match)+len(t.PathMatch) > 0 && anyValue && t.Mapping.Type != "" && t.Mapping.Type[0] != '{'
}

// patterns is one pattern, or in Elasticsearch also a list of them.
type patterns []string

func (p *patterns) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		*p = make(patterns, 1)
		return unmarshal(text, &(*p)[0])
	}
	return unmarshal(text, (*[]string)(p))
}

func (p patterns) allow(name string) bool { return len(p) == 0 || p.match(name) }

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // What is no pattern matches nothing.
		return matched
	})
}
