package transform

import (
	"context"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

// unwrapFromEnvelope is ExtractNewRecordState under the name, the keys and the defaults that it had up to Debezium 0.10.
type unwrapFromEnvelope struct {
	inner         extractNewRecordState
	addsOperation bool
}

const operationHeader = "__debezium-operation"

func (u *unwrapFromEnvelope) Define(def *connect.ConfigDef) {
	x := &u.inner
	x.keepsOptional = true
	var dropsTombstones, dropsDeletes, namesDeletes bool
	var sourceFields []string
	def.Bool(&dropsTombstones, "drop.tombstones", "Whether tombstones are dropped.").Default("true").Check(func() error {
		x.keepTombstones = !dropsTombstones
		return nil
	})
	connect.Enum(def, &x.deletes, "delete.handling.mode", "What a delete becomes.", deleteToNothing, deleteToNullRow, deleteToMarkedRow).
		Default(string(deleteToNothing))
	def.Bool(&dropsDeletes, "drop.deletes", "If it is set, true stands for delete.handling.mode=drop, and false for none.").
		Given(&namesDeletes).Check(func() error {
		if namesDeletes && dropsDeletes {
			x.deletes = deleteToNothing
		} else if namesDeletes {
			x.deletes = deleteToNullRow
		}
		return nil
	})
	def.Bool(&u.addsOperation, "operation.header", "Whether the event's operation is added as the header "+operationHeader+".").Default("false")
	def.List(&sourceFields, "add.source.fields", "Fields of the event's source to add to the row, each with __ before its name.").Check(func() error {
		for _, name := range sourceFields {
			x.fields = append(x.fields, envelopeField{parent: "source", name: name, as: "__" + name})
		}
		return nil
	})
	defineUseDefaults(def, &x.useDefaults)
}

func (u *unwrapFromEnvelope) Apply(ctx context.Context, record *connect.Record) (bool, error) {
	schema, event, err := record.Value.Decode(ctx)
	if err != nil {
		return false, err
	}
	keep, err := u.inner.Apply(ctx, record)
	if !keep || !u.addsOperation {
		return keep, err
	}
	op := connect.StringValue("DELETE")
	if !event.IsNull() {
		getter, found := field.Path{"op"}.In(schema, false)
		if !found || !isChangeEvent(schema, event) {
			return true, nil
		}
		op = getter.Get(event)
	}
	if op.Type() == connect.TypeString {
		record.Headers = append(withRoom(record.Headers, 1), connect.Header{Key: operationHeader, Value: connect.NewData(&stringSchema, op)})
	}
	return true, nil
}
