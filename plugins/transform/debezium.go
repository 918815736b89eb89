package transform

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// extractNewRecordState turns Debezium's change events into the changed rows.
type extractNewRecordState struct {
	deletes        deleteHandling
	keepTombstones bool
	useDefaults    bool
	routeBy        string
	fields         []envelopeField
	headers        []envelopeField
	dropper        fieldDropper
	// keepsOptional leaves the schema of a row that gains no field as it is in the event.
	keepsOptional bool

	plans connect.SchemaCache[*envelopePlan]
}

// deleteHandling is what a delete event becomes.
type deleteHandling string

const (
	deleteToNothing deleteHandling = "drop"
	// deleteToNullRow is a null value that still has the rows' schema.
	deleteToNullRow   deleteHandling = "none"
	deleteToMarkedRow deleteHandling = "rewrite"
	deleteToTombstone deleteHandling = "tombstone"
)

func (x *extractNewRecordState) Define(def *connect.ConfigDef) {
	x.defineDeletes(def)
	def.String(&x.routeBy, "route.by.field", "A STRING column whose value, unless it is blank, becomes the topic.").Default("")
	defineEnvelopeFields(def, &x.fields, "add.fields", "to the row")
	defineEnvelopeFields(def, &x.headers, "add.headers", "as headers")
	def.Bool(&x.useDefaults, "replace.null.with.default", "Whether a column's default takes the place of null, in the rewrite modes and where columns are dropped.").
		Default("false").Check(func() error {
		x.dropper.useDefaults = x.useDefaults
		return nil
	})
	x.dropper.define(def)
}

func (x *extractNewRecordState) defineDeletes(def *connect.ConfigDef) {
	var mode, oldDropTombstones string
	var oldDeletes deleteHandling
	connect.Enum(def, &mode, "delete.tombstone.handling.mode",
		"What a delete and the tombstone after it become. By default, tombstone: one record with a null value.",
		"drop", "tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone",
	).Importance(connect.ImportanceMedium).Check(func() error {
		x.keepTombstones = mode == "rewrite-with-tombstone" || mode == "" && oldDropTombstones == "false"
		switch {
		case mode == "" && oldDeletes != "":
			x.deletes = oldDeletes
		case mode == "drop", mode == "" && oldDropTombstones != "":
			x.deletes = deleteToNothing
		case strings.HasPrefix(mode, "rewrite"):
			x.deletes = deleteToMarkedRow
		case mode == "delete-to-tombstone":
			x.deletes = deleteToTombstone
		default:
			x.deletes = deleteToNullRow
		}
		if x.routeBy != "" && x.keepTombstones && x.deletes == deleteToNothing {
			// A tombstone has no row to be routed by, so the delete stands in for it.
			x.deletes = deleteToTombstone
		}
		return nil
	})
	const old = " Debezium 2's key, which counts only without delete.tombstone.handling.mode."
	connect.Enum(def, &oldDeletes, "delete.handling.mode", "What a delete becomes."+old, deleteToNothing, deleteToNullRow, deleteToMarkedRow)
	connect.Enum(def, &oldDropTombstones, "drop.tombstones", "Whether tombstones are dropped."+old, "true", "false")
}

func (x *extractNewRecordState) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	schema, event, err := record.Value.Decode(ctx)
	switch {
	case err != nil:
		return false, err
	case event.IsNull():
		return x.tombstone(record), nil
	case schema == nil && isWrappedEvent(event):
		return false, errWrappedEvent
	case !isChangeEvent(schema, event):
		return true, nil // A heartbeat, say, or a schema change.
	}
	plan, err := x.plans.Get(schema, x.plan)
	if err != nil {
		return false, err
	}

	image := &plan.after
	if image.row.Get(event).IsNull() {
		image = &plan.before
	}
	switch op, hasRow := plan.operation(event), !image.row.Get(event).IsNull(); {
	case op == opTruncate:
		plan.addHeaders(record, event)
		record.Truncation, record.Key, record.Value = true, connect.Data{}, connect.Data{}
		return true, nil
	case image == &plan.before && slices.Contains(opsWithRow, op):
		return false, errNoRowAfter
	case !hasRow && op != opDelete, image == &plan.before && x.deletes == deleteToNothing:
		return false, nil
	case image == &plan.before && x.routeBy != "" && plan.lacksOldRoute(event):
		return false, errNoOldRoute(x.routeBy)
	case !hasRow && x.deletes == deleteToMarkedRow:
		return false, errors.New(`the delete event has no row in its field "before" to rewrite: set delete.tombstone.handling.mode=tombstone`)
	}
	unwrapped := *record
	if err := x.unwrap(ctx, &unwrapped, plan, image, event); err != nil {
		return false, err
	}
	*record = unwrapped
	return true, nil
}

// The values of an event's field "op".
const (
	opUpdate   = "u"
	opDelete   = "d"
	opTruncate = "t"
)

var opsWithRow = []string{"c", "r", opUpdate}

var (
	errWrappedEvent = errors.New("the change event is wrapped in a schema and a payload: set value.converter.schemas.enable=true")
	errNoRowAfter   = errors.New(`the change event has no row in its field "after"`)
)

func isWrappedEvent(v connect.Value) bool {
	return v.Type() == connect.TypeMap && looksLikeEvent(v.Lookup("payload"))
}

func isEnvelope(schema *connect.Schema) bool {
	return schema != nil && strings.HasSuffix(schema.Name, ".Envelope")
}

func isChangeEvent(schema *connect.Schema, v connect.Value) bool {
	return isEnvelope(schema) || schema == nil && looksLikeEvent(v)
}

// looksLikeEvent recognises a schemaless change event by its fields.
func looksLikeEvent(v connect.Value) bool {
	if v.Type() != connect.TypeMap || v.Lookup("source").Type() != connect.TypeMap {
		return false
	}
	op := v.Lookup("op")
	return op.Type() == connect.TypeString && (op.Text() == opTruncate || field.Path{"before"}.IsIn(v) || field.Path{"after"}.IsIn(v))
}

func (x *extractNewRecordState) tombstone(record *connect.Record) (keep bool) {
	for _, h := range x.headers {
		if x.keepTombstones && h.name == "op" {
			op := connect.NewData(&stringSchema, connect.StringValue(opDelete))
			record.Headers = append(withRoom(record.Headers, 1), connect.Header{Key: h.as, Value: op})
		}
	}
	return x.keepTombstones
}

func (x *extractNewRecordState) unwrap(ctx context.Context, record *connect.Record, plan *envelopePlan, image *imagePlan, event connect.Value) error {
	row := image.row.Get(event)
	if err := field.RequireOrNull("unwrapping the rows of a relational database", image.row.Schema, row); err != nil {
		return err
	}
	plan.addHeaders(record, event)
	if image.route != nil {
		switch topic := image.route.Get(row); {
		case !topic.IsNull() && topic.Type() != connect.TypeString:
			return errNoRoute(x.routeBy)
		case topic.IsNull() && image.row.Schema == nil && !(field.Path{x.routeBy}).IsIn(row):
			return errNoRoute(x.routeBy) // Without a schema, a misspelt column would pass for a null.
		case strings.TrimSpace(topic.Text()) != "":
			record.Topic = strings.Clone(topic.Text()) // Topics are kept as keys of maps, for longer than a batch lives.
		}
	}

	isDelete := image == &plan.before
	switch {
	case isDelete && x.deletes == deleteToNullRow:
		record.Value = connect.NewData(plan.after.row.Schema, connect.Value{})
	case isDelete && x.deletes == deleteToTombstone:
		record.Value = connect.Data{}
	default:
		schema, value, err := image.editor.Apply(record, image.row.Schema, row)
		if err != nil {
			return err
		}
		record.Value = connect.NewData(schema, value)
	}
	return x.dropper.apply(ctx, record)
}
