package spanner

import (
	"fmt"
	"slices"
	"strings"
)

// Spanner's limits on a table.
const (
	maxColumns    = 1024
	maxKeyColumns = 16
)

// newColumns returns those for the fields that the table lacks. Its error is the record's fault.
func (c *config) newColumns(t *table, fields []field) ([]columnFacts, error) {
	var added []columnFacts
	for _, f := range fields {
		isAdded := slices.ContainsFunc(added, func(c columnFacts) bool { return strings.EqualFold(c.name, f.name) })
		if isAdded || f.source == fromBareKey || f.typeless() || t.column(f.name) != nil {
			continue
		}
		if err := checkIdentifier(f.name); err != nil {
			return nil, fmt.Errorf("a field can have no column: %w", err)
		}
		if len(t.columns)+len(added) == maxColumns {
			return nil, fmt.Errorf("field %s can have no column, since table %s would have more than %d", f.name, t.name, maxColumns)
		}
		added = append(added, columnFacts{name: strings.Clone(f.name), typ: c.typeFor(&f), stampable: f.source == fromCommit})
	}
	return added, nil
}

// design returns the table that a record needs, and the DDL that turns the present
// table into it. The present table is nil if it does not exist yet.
func (c *config) design(name tableName, present *table, fields []field) (*table, []string, error) {
	if present == nil {
		return c.designNew(name, fields)
	}
	added, err := c.newColumns(present, fields)
	var columns []columnFacts
	var key, statements []string
	for _, c := range present.columns {
		columns = append(columns, c.columnFacts)
	}
	for _, c := range present.key {
		key = append(key, c.name)
	}
	for _, c := range added {
		statements = append(statements, "ALTER TABLE "+present.name.quoted()+" ADD COLUMN "+c.definition())
	}
	return c.newTable(name, append(columns, added...), key), statements, err
}

func (c *config) designNew(name tableName, fields []field) (*table, []string, error) {
	fields = slices.Clone(fields)
	key := c.keyFields
	for i, f := range fields {
		if f.source == fromBareKey {
			fields[i].name, fields[i].source = defaultKeyColumn, fromKey
		}
		if f.isKey() && len(c.keyFields) == 0 {
			key = append(key, fields[i].name)
		}
	}
	columns, err := c.newColumns(&table{name: name}, fields)
	if err != nil {
		return nil, nil, err
	}
	if len(key) == 0 || len(key) > maxKeyColumns {
		return nil, nil, fmt.Errorf("the key has %d fields, and a table's needs 1 to %d", len(key), maxKeyColumns)
	}

	t := c.newTable(name, columns, key)
	var definitions, quotedKey []string
	for i, c := range t.key {
		if c == nil || !c.typ.CanBeKey() || slices.Contains(t.key[:i], c) {
			return nil, nil, fmt.Errorf("field %.140q is missing, repeated, or of a type that a primary key cannot have", key[i])
		}
		quotedKey = append(quotedKey, quote(c.name))
	}
	for _, c := range columns {
		definitions = append(definitions, c.definition())
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s) PRIMARY KEY (%s)", name.quoted(), strings.Join(definitions, ", "), strings.Join(quotedKey, ", "))
	return t, []string{statement}, nil
}

func (c columnFacts) definition() string {
	if c.stampable {
		return quote(c.name) + " " + string(c.typ) + " OPTIONS (allow_commit_timestamp = true)"
	}
	return quote(c.name) + " " + string(c.typ)
}
