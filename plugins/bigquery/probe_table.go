package bigquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/bigquery/internal/job"
)

const (
	scratchLifetime = time.Hour
	// newTablePatience is how long the check waits for the servers that take rows to learn of its table.
	newTablePatience = 10 * time.Second
)

// tryOwnTable creates a table in a dataset, which shows what the dataset allows, and may try the mode on it.
func (p *probe) tryOwnTable(dataset string, withMode bool) (triedMode bool) {
	id, mayExist := p.scratchIn(dataset), false
	created := p.env.Try("A table can be created in dataset "+dataset, func(ctx context.Context) error {
		meta := &bq.TableMetadata{
			Description:    "Made by Lockstep's worker check --live. It is safe to delete.",
			Schema:         bq.Schema{{Name: "id", Type: bq.IntegerFieldType}, {Name: "n", Type: bq.IntegerFieldType}},
			ExpirationTime: time.Now().Add(scratchLifetime),
		}
		if p.strategy == cdcStrategy {
			meta.TableConstraints = &bq.TableConstraints{PrimaryKey: &bq.PrimaryKey{Columns: []string{"id"}}}
			meta.Clustering = &bq.Clustering{Fields: []string{"id"}}
		}
		err := p.clients.table(id).Create(ctx, meta)
		mayExist = err == nil || judge(err) == inDoubt
		return p.judgeCreation(err, dataset)
	})
	if mayExist {
		defer p.env.Tidy(fmt.Sprintf("The check's table %v is removed", id), func(ctx context.Context) error {
			if err := p.clients.table(id).Delete(ctx); err != nil && job.HTTPStatus(err) != http.StatusNotFound {
				return connect.Untried(fmt.Errorf("it expires within an hour: %w", err))
			}
			return nil
		})
	}
	wanted := []string{mayWriteRows}
	if p.holdsIntermediates(dataset) {
		wanted = append(wanted, mayQueryRows, mayChangeTables)
	}
	if created && p.creates[dataset] {
		p.tryPermissions(id, "new tables in dataset "+dataset, wanted)
	}
	if created && withMode {
		p.tryMode(id)
	}
	return created && withMode
}

func (p *probe) holdsIntermediates(dataset string) bool {
	c := p.config
	return p.usesIntermediates() && (c.intermediateDataset == "" || c.intermediateDataset == dataset)
}

// judgeCreation takes a denial for a failure only if a task would meet it too.
func (p *probe) judgeCreation(err error, dataset string) error {
	switch {
	case job.HTTPStatus(err) == http.StatusNotFound:
		return fmt.Errorf("%w. Create the dataset", err)
	case !isDenial(err):
		return err
	case p.holdsIntermediates(dataset):
		return needs(err, "bigquery.tables.create and "+mayDeleteTables+", for intermediate tables")
	case strings.Contains(err.Error(), mayDeleteTables):
		return connect.Untried(fmt.Errorf("the check's table expires, which takes a permission that a task does not need: %w", err))
	case p.creates[dataset]:
		return needs(err, "bigquery.tables.create, or create the missing tables")
	}
	return connect.Untried(fmt.Errorf("a task needs that only for a new table or view: %w", err))
}

func (p *probe) tryMode(id tableID) {
	try := func(claim string, trial func(context.Context, tableID) error) bool {
		return p.env.Try(claim, func(ctx context.Context) error { return p.awaitTable(ctx, id, trial) })
	}
	sums := func(claim string, want int64) {
		p.env.Try(claim, func(ctx context.Context) error { return p.expectSum(ctx, id, want) })
	}
	switch p.strategy {
	case insertAllStrategy:
		try("insertAll takes a row", p.tryInsertAll)
	case loadBesideInsertAllStrategy:
		try("insertAll takes a row", p.tryInsertAll)
		p.tryLoad(id)
	case loadStrategy:
		p.tryLoad(id)
	case bufferedStreamStrategy:
		if try("A buffered stream refuses an offset that it has, and can be flushed twice", p.tryBufferedStream) {
			sums("Queries see the flushed rows once, and no others", 1)
		}
	case stagedInsertStrategy:
		if try("The default stream takes a row", p.tryDefaultStream) {
			sums("A query sees that row at once", 1)
		}
	case cdcStrategy:
		if try("The default stream takes changes", p.tryChanges) {
			sums("A late change with a lower sequence number is passed over", 2)
		}
	default:
		if try("The default stream takes a row", p.tryDefaultStream) && p.config.merges() {
			p.env.Try("A MERGE sees and changes that row at once", func(ctx context.Context) error { return p.tryMerge(ctx, id) })
		}
	}
}

// awaitTable repeats a write for as long as the table may only be too new.
func (p *probe) awaitTable(ctx context.Context, id tableID, write func(context.Context, tableID) error) error {
	tooNew := func(err error) bool { return isMissing(err) || job.HTTPStatus(err) == http.StatusNotFound }
	var err error
	denied := false
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		err = write(ctx, id)
		if denied = isDenial(err) || p.clients.confirmDenial(ctx, id, err) != nil; denied || !tooNew(err) {
			return struct{}{}, nil
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(newTablePatience))
	switch {
	case denied && p.creates[id.Dataset]:
		return fmt.Errorf("%w. Grant %s on dataset %s", err, mayWriteRows, id.Dataset)
	case denied:
		return connect.Untried(fmt.Errorf("the credentials may not write to the check's table: %w", err))
	case tooNew(err):
		return connect.Untried(fmt.Errorf("BigQuery has yet to notice the check's new table: %w", err))
	}
	return err
}

func (p *probe) tryInsertAll(ctx context.Context, id tableID) error {
	return p.clients.table(id).Inserter().Put(ctx, struct{ ID, N int64 }{1, 1})
}

func (p *probe) tryDefaultStream(ctx context.Context, id tableID) error {
	return p.appendRow(ctx, id.defaultStream(), nil, 1)
}

func (p *probe) tryChanges(ctx context.Context, id tableID) error {
	for _, n := range []uint64{2, 1} {
		if err := p.appendRow(ctx, id.defaultStream(), nil, n); err != nil {
			return err
		}
	}
	return nil
}

// tryBufferedStream leaves a row of 1 flushed, and one of 10 behind it.
func (p *probe) tryBufferedStream(ctx context.Context, id tableID) error {
	name, err := p.clients.createBufferedStream(ctx, id)
	if err != nil {
		return err
	}
	for offset, n := range []uint64{1, 10} {
		if err := p.appendRow(ctx, name, wrapperspb.Int64(int64(offset)), n); err != nil {
			return err
		}
	}
	if err := p.appendRow(ctx, name, wrapperspb.Int64(0), 100); err == nil {
		return errors.New("it took a second row at one offset. Check bigQueryStorageEndpoint, or set delivery.guarantee=at_least_once")
	} else if status.Code(err) != codes.AlreadyExists {
		return err
	}
	for attempt := range 2 {
		err := p.clients.flushRows(ctx, streamEnd{Stream: name, Rows: 1})
		if err != nil && (attempt == 0 || status.Code(err) != codes.AlreadyExists) {
			return err
		}
	}
	return nil
}

// appendRow sends a row whose id is 1. Under CDC, n is its sequence number too.
func (p *probe) appendRow(ctx context.Context, stream string, offset *wrapperspb.Int64Value, n uint64) error {
	descriptor := &descriptorpb.DescriptorProto{Name: new("Row")}
	var row []byte
	field := func(name string, kind descriptorpb.FieldDescriptorProto_Type, wire protowire.Type) []byte {
		number := int32(len(descriptor.Field) + 1)
		descriptor.Field = append(descriptor.Field, &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: &number, Type: &kind, Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		})
		return protowire.AppendTag(row, protowire.Number(number), wire)
	}
	row = protowire.AppendVarint(field("id", descriptorpb.FieldDescriptorProto_TYPE_INT64, protowire.VarintType), 1)
	row = protowire.AppendVarint(field("n", descriptorpb.FieldDescriptorProto_TYPE_INT64, protowire.VarintType), n)
	if p.strategy == cdcStrategy {
		row = protowire.AppendString(field(changeTypeColumn, descriptorpb.FieldDescriptorProto_TYPE_STRING, protowire.BytesType), "UPSERT")
		row = protowire.AppendString(field(changeSequenceColumn, descriptorpb.FieldDescriptorProto_TYPE_STRING, protowire.BytesType), fmt.Sprintf("%X", n))
	}

	return p.clients.callStorage(ctx, "write_stream", stream, func(ctx context.Context) error {
		conn, err := p.clients.storage.AppendRows(ctx)
		if err != nil {
			return err
		}
		err = conn.Send(&storagepb.AppendRowsRequest{WriteStream: stream, Offset: offset, Rows: &storagepb.AppendRowsRequest_ProtoRows{
			ProtoRows: &storagepb.AppendRowsRequest_ProtoData{
				WriterSchema: &storagepb.ProtoSchema{ProtoDescriptor: descriptor}, Rows: &storagepb.ProtoRows{SerializedRows: [][]byte{row}},
			},
		}})
		if err != nil && !errors.Is(err, io.EOF) { // After EOF, Recv has the reason.
			return err
		}
		reply, err := conn.Recv()
		if err != nil {
			return err
		}
		return status.ErrorProto(reply.GetError())
	})
}
