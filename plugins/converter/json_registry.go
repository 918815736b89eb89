package converter

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/javatext"
	"github.com/lockstep/lockstep/plugins/converter/internal/jsonschema"
	"github.com/lockstep/lockstep/plugins/converter/internal/mapping"
	"github.com/lockstep/lockstep/plugins/converter/internal/registry"
)

func newJSONSchema() registry.Format { return jsonschema.New(readRegistryJSON) }

// readRegistryJSON gives JsonSchemaConverter the decoder of JsonConverter, with
// the readers below for what it lays out differently.
func readRegistryJSON(s *connect.Schema, lenient jsonschema.Leniency, room connect.Room) registry.Decoder {
	d, n := &decoder{reader: reader{lenient: lenient.Lossy}, useDefaults: lenient.ReplaceNull, tally: mapping.Tally{Room: room}}, registryNode(s, lenient)
	return func(payload []byte) (*connect.Schema, connect.Value, error) {
		schema, value, err := d.document(payload, n)
		if err != nil && isLoss(err) {
			err = fmt.Errorf("%w. To accept the loss, set the converter's lenient=true", err)
		}
		return schema, value, err
	}
}

func registryNode(s *connect.Schema, lenient jsonschema.Leniency) *node {
	n := &node{schema: s, read: readers[s.Type], defaultBytes: sizeOf(s.Default), closed: !lenient.DropUnlisted}
	_ = n.applyLogicalType() // The schema has been checked.
	if s.Key != nil {
		n.key = registryNode(s.Key, lenient)
	}
	if s.Elem != nil {
		n.elem = registryNode(s.Elem, lenient)
	}
	n.fieldIndex = make(map[string]int, len(s.Fields))
	for i, f := range s.Fields {
		n.fields, n.fieldIndex[f.Name] = append(n.fields, newField(f.Name, registryNode(f.Schema, lenient))), i
	}
	switch {
	case jsonschema.IsUnion(s):
		n.read = (*decoder).readUnion
	case s.Type == connect.TypeMap && !mapping.HasStringKeys(s):
		n.read = (*decoder).readEntries
		n.elem = &node{
			schema: &connect.Schema{Type: connect.TypeStruct}, read: (*decoder).readStruct, closed: n.closed,
			fields: []field{newField("key", n.key), newField("value", n.elem)}, fieldIndex: map[string]int{"key": 0, "value": 1},
		}
	case s.Type == connect.TypeString && mapping.HasParameter(s, jsonschema.AnyJSON):
		n.read = (*decoder).readText
	case s.Type == connect.TypeFloat64 && !mapping.HasParameter(s, jsonschema.Double):
		n.read = (*decoder).readAllDigits
	case mapping.HasParameter(s, jsonschema.BeyondRecursion):
		n.read = (*decoder).readBeyondRecursion
	}
	return n
}

func sizeOf(v connect.Value) int {
	if v.IsNull() {
		return 0
	}
	return len(javatext.Append(nil, nil, v))
}

// readAllDigits reads JSON Schema's number, which has no limit on its digits.
func (d *decoder) readAllDigits(n *node) connect.Value {
	if !d.atNumber() {
		return d.readFloat64(n)
	}
	text, _ := d.number()
	return connect.NumberValue(string(withoutLeadingZeros(text)))
}

const errUnlisted = mapping.Error("The schema does not list the property. To drop it, set the converter's preserve.additional.properties=false")

func (d *decoder) readText(*node) connect.Value {
	if place := d.skip(); d.err == nil {
		return connect.SharedStringValue(place.of(d.text))
	}
	return connect.Value{}
}

func (d *decoder) readBeyondRecursion(*node) connect.Value {
	d.fail(mapping.ErrRecursion)
	return connect.Value{}
}

// readEntries reads a map of the form [{"key":k,"value":v},...].
func (d *decoder) readEntries(n *node) connect.Value {
	if d.peek() != '[' {
		return d.mismatch("Maps with non-string fields should be encoded as JSON array of objects, but found %s")
	}
	pairs := d.array(n.elem, nil).Elems()
	if d.err != nil {
		return connect.Value{}
	}
	entries := d.arena.Entries.Take(len(pairs))
	for i, pair := range pairs {
		entries[i] = connect.Entry{Key: pair.Fields()[0], Value: pair.Fields()[1]}
	}
	return connect.MapValue(d.distinct(entries)...)
}

// readUnion takes the first member of the value's kind. Among structs, it takes
// the one that knows most of the value's names.
func (d *decoder) readUnion(n *node) connect.Value {
	best, bestMatches, start := -1, -1, d.pos
	for i, member := range n.fields {
		if !d.suits(member.node) {
			continue
		}
		if member.schema.Type != connect.TypeStruct || jsonschema.IsUnion(member.schema) {
			best = i
			break
		}
		matches := d.countMatches(member.node)
		// Looking ahead is charged for, or unions within unions could take quadratic time.
		if d.fill((d.pos - start) / lookAheadPerFill); d.err != nil {
			return connect.Value{}
		}
		if d.pos = start; matches > bestMatches {
			best, bestMatches = i, matches
		}
	}
	if best < 0 {
		return d.mismatch("Did not find matching oneof field for data: found %s")
	}
	d.grow(connect.ValueBytes * len(n.fields))
	if d.fill(connect.ValueBytes * len(n.fields)); d.err != nil {
		return connect.Value{}
	}
	members := d.arena.Values.Take(len(n.fields))
	members[best] = n.fields[best].read(d, n.fields[best].node)
	return connect.StructValue(members...)
}

// lookAheadPerFill is how many bytes read twice count as one that is filled in.
const lookAheadPerFill = 8

// suits reports whether the next value is of a kind that n reads.
func (d *decoder) suits(n *node) bool {
	c, s := d.peek(), n.schema
	switch {
	case jsonschema.IsUnion(s):
		return slices.ContainsFunc(n.fields, func(member field) bool { return d.suits(member.node) })
	case s.Type.IsInteger():
		end, form := numberEnd(d.text, d.pos)
		return end != invalid && form == integerForm
	case s.Type == connect.TypeFloat32, s.Type == connect.TypeFloat64:
		return d.atNumber()
	case s.Type == connect.TypeBoolean:
		return c == 't' || c == 'f'
	case s.Type == connect.TypeString, s.Type == connect.TypeBytes:
		return c == '"' || s.Name == connect.LogicalDecimal && d.atNumber() || mapping.HasParameter(s, jsonschema.AnyJSON)
	case s.Type == connect.TypeArray, s.Type == connect.TypeMap && !mapping.HasStringKeys(s):
		return c == '['
	}
	return c == '{'
}

// countMatches skips a value, and returns how many of its names n and n's structs know.
func (d *decoder) countMatches(n *node) (matches int) {
	if d.peek() != '{' || n.schema.Type != connect.TypeStruct {
		d.skip()
		return 0
	}
	for ok := d.enter('}'); ok; ok = d.more('}') {
		if i, known := n.fieldIndex[string(d.key())]; known {
			matches += 1 + d.countMatches(n.fields[i].node)
		} else {
			d.skip()
		}
	}
	return matches
}
