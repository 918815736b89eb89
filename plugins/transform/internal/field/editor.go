package field

import (
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/arena"
)

// Func returns a field's new value, given its old one, which may be null.
type Func func(*connect.Record, connect.Value) (connect.Value, error)

// Conversion prepares for the values of one schema, and returns the schema of the
// results. Both are nil for schemaless values. Its Func must not need a record.
type Conversion func(*connect.Schema) (*connect.Schema, Func, error)

// Editor rebuilds structs and schemaless maps with some fields changed. Describe
// all edits before the first call of Apply. It is for one goroutine at a time.
//
// Edits skip a field whose parent is null. They also skip one whose parent is absent, unless they add the field.
type Editor struct {
	// UseDefaults has a field's default take the place of null, whether or not it is edited.
	UseDefaults bool
	// Required makes the outermost struct's schema one of [Basics].
	Required bool

	root  edit
	plans connect.SchemaCache[*plan]
	arena arena.Arena
}

// edit is what happens to one field, and to those within it.
type edit struct {
	name string
	// children are in the order in which new fields are added.
	children []*edit
	byName   map[string]*edit

	drop bool
	// keep marks a field that is included whole, and keepSome one that loses the children with neither mark.
	keep, keepSome bool
	rename         string
	conversion     Conversion
	// schemaless is what conversion gives for no schema.
	schemaless Func
	addition   *addition
	// addsWithin is set on all parents of an addition.
	addsWithin bool
}

type addition struct {
	schema *connect.Schema
	value  Func
	// overwrites allows a struct to have the field already, and a map to be given a null.
	overwrites bool
}

// at returns the edit of a field, and calls mark, if there is one, for each of its parents.
func (e *Editor) at(path Path, mark func(parent *edit)) *edit {
	current := &e.root
	for _, name := range path {
		if mark != nil {
			mark(current)
		}
		if current.byName[name] == nil {
			if current.byName == nil {
				current.byName = make(map[string]*edit)
			}
			current.byName[name] = &edit{name: name}
			current.children = append(current.children, current.byName[name])
		}
		current = current.byName[name]
	}
	return current
}

// Drop removes a field, even one that is to be kept.
func (e *Editor) Drop(path Path) { e.at(path, nil).drop = true }

// Keep removes all fields but those that it is called for, and their parents.
func (e *Editor) Keep(path Path) {
	e.at(path, func(parent *edit) { parent.keepSome = true }).keep = true
}

// Rename gives a field another name in the same place. Other edits go by the old one.
func (e *Editor) Rename(path Path, name string) { e.at(path, nil).rename = name }

// Convert changes a field's value, and then nothing within it is edited.
func (e *Editor) Convert(path Path, conversion Conversion) (err error) {
	field := e.at(path, nil)
	field.conversion = conversion
	_, field.schemaless, err = conversion(nil)
	return err
}

// Insert adds a field, and any parents that are absent. A struct must not have it
// already. In a map, a value other than null replaces the one that is there.
func (e *Editor) Insert(path Path, schema *connect.Schema, value Func) error {
	return e.add(path, &addition{schema: schema, value: value})
}

// Set is Insert, but always replaces a field that is there.
func (e *Editor) Set(path Path, schema *connect.Schema, value Func) error {
	return e.add(path, &addition{schema: schema, value: value, overwrites: true})
}

func (e *Editor) add(path Path, a *addition) error {
	taken := false
	field := e.at(path, func(parent *edit) {
		parent.addsWithin = true
		taken = taken || parent.addition != nil
	})
	if taken || field.addition != nil || field.addsWithin {
		return fmt.Errorf("two values are to be put into %s", path)
	}
	field.addition = a
	return nil
}

// Apply returns the edited form of a value that has passed [RequireOrNull].
func (e *Editor) Apply(record *connect.Record, schema *connect.Schema, value connect.Value) (*connect.Schema, connect.Value, error) {
	e.arena.StartRecord()
	if schema == nil {
		value, err := e.editMap(&e.root, false, record, value)
		return nil, value, err
	}
	p, err := e.plans.Get(schema, e.planRoot)
	if err != nil {
		return nil, connect.Value{}, err
	}
	value, err = p.build(record, value)
	return p.schema, value, err
}

// Recycle implements [connect.Recycler].
func (e *Editor) Recycle() { e.arena.Recycle() }

// child returns a field's edit, which may be nil, and whether the field stays.
// Whole says that this field or a parent is kept with all that is in it.
func (e *edit) child(name string, whole bool) (child *edit, stays bool) {
	child = e.byName[name]
	selective := e.keepSome && !whole
	if child == nil {
		return nil, !selective
	}
	return child, !child.drop && (!selective || child.keep || child.keepSome)
}
