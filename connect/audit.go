package connect

import (
	"context"
	"log/slog"
)

// Auditable is a [SinkConnector] whose destination `worker audit` can hold against its topics.
type Auditable interface {
	// Audit starts an audit. If rows carry nothing that names their records, it matches them by [ContentKey].
	Audit(ctx context.Context, env AuditEnv) (Auditor, error)
}

// AuditEnv is what the runtime gives an [Auditor].
type AuditEnv struct {
	// Guarantee and Group are those of the connector's tasks.
	Guarantee Guarantee
	Group     string
	Log       *slog.Logger
	// Note adds a sentence to the report, once, on how far it can be trusted.
	Note func(sentence string)
}

// Auditor describes records and rows in the same terms, and changes nothing. It
// is for one goroutine. After a [Retriable] or [Unknown] error a call is made again.
type Auditor interface {
	// Expect says what a record is to do to the destination. It takes the values from the record, and
	// not from the task's encoder, whose faults it would hide. The result may share the record's memory.
	Expect(ctx context.Context, record *Record) (Expectation, error)
	// Scan passes visit each row of a place that Expect has named, in any order. It
	// must see all that was stored before Audit was called. A missing place has no rows.
	Scan(ctx context.Context, place string, visit func(AuditRow) error) error
	Close(ctx context.Context) error
}

// RowRemover is an [Auditor] that can remove single rows, for `worker audit --repair`.
type RowRemover interface {
	// RemoveRows takes the handles of rows that Scan has visited. It passes over a row that is gone.
	RemoveRows(ctx context.Context, handles []string) error
}

// AuditRow is a row or a document, as it is or as it should be.
type AuditRow struct {
	// Key is what a record finds the row by, as text for a person. A stored row
	// without one is no record's.
	Key string
	// Item tells apart the rows that [EffectAppend] gives one key, if [EffectDelete] can remove them all.
	Item string
	// Fields holds equal text for equal values. Null is "", and in a stored row the same as absent.
	// The field a/b lies within a. It is nil if the destination does not give its content back.
	Fields map[string]string
	// Version, if it is not nil, orders a key's records in place of their offsets.
	Version *int64
	// Origin is set for a stored row that says where its record was read. Its TopicID is not looked at.
	Origin Origin
	// Handle is set for a stored row that a [RowRemover] can remove, and that no record can write over. Of
	// equal copies, the one with the highest stays.
	Handle string
}

const (
	// AnyValue is in the Fields of an [Expectation] where the destination chooses the value.
	AnyValue = "\x00any"
	// NestedValue is that of a field which has others within it. A merge of any other value removes those.
	NestedValue = "\x00nested"
	// KeptValue is that of a field which stays as the key's earlier records left it, even under
	// [EffectReplace]. Append the text that the field would have if the record's placeholder had
	// been stored: that one is wrong, also where Kafka holds no earlier record.
	KeptValue = "\x00kept"
)

// ContentKey is the Key of an appended row, and of its record, if only their Fields can match them. Equal rows are then counted.
const ContentKey = "\x00content"

// Expectation is what one record does to the destination.
type Expectation struct {
	// Place names the table or index.
	Place  string
	Effect Effect
	AuditRow
	// Identity is equal for the records that are meant to share a row. If two that differ in it have
	// one Key, a row is missing. Left empty, it is the record's key. [AnyValue] turns the check off.
	Identity string
	// Refusal says why the record is bad. If a task may have stored it all the
	// same, as after adding a column, the Effect, Place and Key should be set too.
	Refusal error
}

// Effect is the kind of an [Expectation].
type Effect uint8

// The effects.
const (
	// EffectNone is that of a record which the sink passes over.
	EffectNone Effect = iota
	// EffectAppend adds a row of the record's own.
	EffectAppend
	// EffectReplace sets the whole of the key's row, and EffectMerge only the fields that it has.
	EffectReplace
	EffectMerge
	// EffectInsert is EffectReplace if the key has no row, and else nothing.
	EffectInsert
	// EffectDelete removes the key's rows.
	EffectDelete
	// EffectTruncate removes the rows that the topic's earlier records made in the place.
	// It needs only the Place, and does not go with records that have a Version.
	EffectTruncate
)
