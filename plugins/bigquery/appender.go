package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/row"
)

// appendLimit leaves room for the descriptor under 10 MB, the lowest limit that Google has stated.
var appendLimit = requestLimit{bytes: 8 << 20, perRow: 5}

// maxAppendRowBytes is what the present limit, of 20 MB, leaves for a row that travels alone.
const maxAppendRowBytes = 19_000_000

// appender appends to one write stream, over a connection that it opens when needed, and closes
// after a failure. Replies come in the order of the requests. It is for one goroutine at a time.
//
// The client library's managedwriter would pipeline and retry, but its retries cannot be told from first attempts.
type appender struct {
	clients *clients
	stream  string

	conn    storagepb.BigQueryWrite_AppendRowsClient
	replies chan appendReply
	hangUp  context.CancelFunc
	// layout is the one that conn has been told of.
	layout *row.Layout
	// answered says that conn has had a reply.
	answered bool
}

type appendReply struct {
	*storagepb.AppendRowsResponse
	err error
}

// appendRequest is what an append sends, on whichever connection.
type appendRequest struct {
	layout *row.Layout
	rows   [][]byte
	nulls  map[string]storagepb.AppendRowsRequest_MissingValueInterpretation
	// offset is nil for a default stream.
	offset *wrapperspb.Int64Value
	// copied holds the rows once they are detached.
	copied *[]byte
}

func newAppendRequest(set *rowSet, rows []int, offset *wrapperspb.Int64Value) *appendRequest {
	r := &appendRequest{layout: set.table.layout, rows: make([][]byte, len(rows)), nulls: nullColumns(set, rows), offset: offset}
	for i, row := range rows {
		r.rows[i] = set.rows.Row(row)
	}
	return r
}

// spareCopies holds the memory of answered requests, as *[]byte.
var spareCopies sync.Pool

// detach copies the rows, which have at most size bytes, so that they outlive their set.
func (r *appendRequest) detach(size int) {
	// A small request must not hold the memory of a large one.
	if r.copied, _ = spareCopies.Get().(*[]byte); r.copied == nil || cap(*r.copied) < size || cap(*r.copied) > 2*size {
		r.copied = new(make([]byte, 0, size+size/8))
	}
	data := (*r.copied)[:0]
	for i, row := range r.rows {
		data = append(data, row...)
		r.rows[i] = data[len(data)-len(row):]
	}
}

// release gives up the rows of a detached request, which will not be sent again.
func (r *appendRequest) release() {
	spareCopies.Put(r.copied)
	r.rows, r.copied = nil, nil
}

// append sends rows of a set, at an offset unless that is nil. The rows are
// stored only if it returns neither faults nor an error.
func (a *appender) append(ctx context.Context, set *rowSet, rows []int, offset *wrapperspb.Int64Value) ([]*storagepb.RowError, error) {
	if len(set.rows.Row(rows[0])) > maxAppendRowBytes {
		return nil, fmt.Errorf("%w: a row may have %d bytes", errTooLarge, maxAppendRowBytes)
	}
	if err := a.send(ctx, newAppendRequest(set, rows, offset)); err != nil {
		return nil, err
	}
	return a.receive(ctx)
}

// send does not wait for the reply. All requests on one connection must have one layout.
func (a *appender) send(ctx context.Context, r *appendRequest) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return a.fail(connect.Retriable(err))
	}
	data := &storagepb.AppendRowsRequest_ProtoData{Rows: &storagepb.ProtoRows{SerializedRows: r.rows}}
	if !a.isOpen() {
		if err := a.dial(ctx); err != nil {
			return a.fail(classify(err))
		}
		a.layout, data.WriterSchema = r.layout, &storagepb.ProtoSchema{ProtoDescriptor: r.layout.Descriptor()}
	}
	stop := context.AfterFunc(ctx, a.hangUp)
	err := a.conn.Send(&storagepb.AppendRowsRequest{
		WriteStream: a.stream,
		Offset:      r.offset,
		Rows:        &storagepb.AppendRowsRequest_ProtoRows{ProtoRows: data},
		// As with insertAll, a column's default fills in for an absent field, and not for a null.
		DefaultMissingValueInterpretation: storagepb.AppendRowsRequest_DEFAULT_VALUE,
		MissingValueInterpretations:       r.nulls,
	})
	switch {
	case !stop():
		return a.fail(connect.Unknown(ctx.Err()))
	case err != nil && !errors.Is(err, io.EOF): // After io.EOF it is the reply that tells why the connection ended.
		return a.fail(err)
	}
	return nil
}

// receive returns the outcome of the oldest request that has had none, as [appender.append] does.
func (a *appender) receive(ctx context.Context) ([]*storagepb.RowError, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var reply appendReply
	select {
	case reply = <-a.replies:
	case <-ctx.Done():
		reply.err = connect.Unknown(fmt.Errorf("wait for the reply to an append: %w", ctx.Err()))
	}
	if reply.err != nil {
		return nil, a.fail(reply.err)
	}
	switch err := status.ErrorProto(reply.GetError()); {
	case len(reply.GetRowErrors()) > 0:
		a.answered = true
		return reply.GetRowErrors(), nil
	case err == nil, status.Code(err) == codes.AlreadyExists:
		a.answered = true
		return nil, err
	default:
		return nil, a.fail(err)
	}
}

func (a *appender) hasReply() bool { return len(a.replies) > 0 }

// fail closes the connection, since the server holds on to the schema that it knew when that began.
func (a *appender) fail(err error) error {
	used := a.answered
	a.close()
	if code := status.Code(err); used && (code == codes.FailedPrecondition || code == codes.Unauthenticated) {
		// The connection or its access token may be at fault. A new connection will show whether that is so.
		return connect.Unknown(err)
	}
	return classifyAppend(err)
}

// nullColumns lists the columns that have a default, and for which rows have null.
func nullColumns(set *rowSet, rows []int) map[string]storagepb.AppendRowsRequest_MissingValueInterpretation {
	nulls := make(map[string]storagepb.AppendRowsRequest_MissingValueInterpretation)
	for _, row := range rows {
		for name, null := range set.rows.Blanks(row) {
			if null {
				nulls[name] = storagepb.AppendRowsRequest_NULL_VALUE
			}
		}
	}
	return nulls
}

// dial opens a connection that outlives ctx.
func (a *appender) dial(ctx context.Context) error {
	headers, err := a.clients.storageHeaders(ctx, "write_stream", a.stream)
	if err != nil {
		return err
	}
	connCtx, hangUp := context.WithCancel(metadata.NewOutgoingContext(context.WithoutCancel(ctx), headers))
	a.hangUp = hangUp
	defer context.AfterFunc(ctx, hangUp)()
	if a.conn, err = a.clients.storage.AppendRows(connCtx); err != nil {
		return err
	}
	a.replies = make(chan appendReply, maxUnanswered)
	go listen(connCtx, a.conn, a.replies)
	return nil
}

// listen takes replies as they come. The server stops reading requests when it cannot send those.
func listen(ctx context.Context, conn storagepb.BigQueryWrite_AppendRowsClient, replies chan<- appendReply) {
	for reply := (appendReply{}); reply.err == nil; {
		reply.AppendRowsResponse, reply.err = conn.Recv()
		select {
		case replies <- reply:
		case <-ctx.Done():
			return
		}
	}
}

func (a *appender) isOpen() bool { return a.conn != nil }

func (a *appender) close() {
	if a.hangUp != nil {
		a.hangUp()
	}
	*a = appender{clients: a.clients, stream: a.stream}
}

func classifyAppend(err error) error {
	s := status.Convert(err)
	switch {
	case connect.IsPassing(err):
		return err
	case isMissing(err):
		return &staleError{err: err}
	case storageCode(s) == storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS, blamesSchema(s.Message()):
		return &staleError{err: err}
	case s.Code() == codes.ResourceExhausted && strings.Contains(s.Message(), "larger than max"),
		s.Code() == codes.InvalidArgument && strings.Contains(strings.ToLower(s.Message()), "too large"):
		return fmt.Errorf("%w: %w", errTooLarge, err)
	}
	return classifyWrite(err)
}

// isMissing reports whether the Storage API cannot find a table or a stream.
func isMissing(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.NotFound || s.Code() == codes.PermissionDenied && strings.Contains(s.Message(), "or it may not exist")
}

// isFinalized reports whether the service has closed a stream to appends and flushes. It does not always give the code for that.
func isFinalized(err error) bool {
	s := status.Convert(err)
	return storageCode(s) == storagepb.StorageError_STREAM_FINALIZED ||
		(s.Code() == codes.InvalidArgument || s.Code() == codes.FailedPrecondition) && strings.Contains(strings.ToLower(s.Message()), "finalized")
}

func storageCode(s *status.Status) storagepb.StorageError_StorageErrorCode {
	for _, detail := range s.Details() {
		if storageErr, ok := detail.(*storagepb.StorageError); ok {
			return storageErr.GetCode()
		}
	}
	return storagepb.StorageError_STORAGE_ERROR_CODE_UNSPECIFIED
}

// isolate refuses the rows that an append's faults name, and returns the others, none of which was stored.
func (a *appender) isolate(set *rowSet, rows []int, faults []*storagepb.RowError) (again []int, err error) {
	reasons := make(map[int64]string, len(faults))
	for _, fault := range faults {
		unchecked := set.hasPartialRows && namesRequired(fault.GetMessage(), set.table.meta.Schema)
		if blamesSchema(fault.GetMessage()) && !unchecked {
			a.close()
			return nil, &staleError{err: errors.New(fault.GetMessage())}
		}
		reasons[fault.GetIndex()] = fault.GetMessage()
	}
	for i, row := range rows {
		if reason, bad := reasons[int64(i)]; !bad {
			again = append(again, row)
		} else {
			set.refuse(row, errors.New("BigQuery refused the row: "+reason))
		}
	}
	return again, nil
}

// namesRequired reports whether a message about a missing value names a column that we too know as REQUIRED.
func namesRequired(message string, columns bq.Schema) bool {
	return slices.ContainsFunc(columns, func(column *bq.FieldSchema) bool {
		named := func(before, after string) bool { return strings.Contains(message, before+column.Name+after) }
		return column.Required && (named(" ", " cannot be empty") || named(".", " cannot be empty") || named(": ", ".")) ||
			namesRequired(message, column.Schema)
	})
}
