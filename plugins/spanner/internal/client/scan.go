package client

import (
	"context"
	"errors"
	"io"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// Scan passes visit some columns of each row of a table, as it is at one moment. It takes no locks.
func (c *Client) Scan(ctx context.Context, table string, columns []string, visit func(row []*structpb.Value) error) error {
	return c.withSession(ctx, func(session string) error {
		ctx, cancel := context.WithCancel(c.routed(ctx, "session", session))
		defer cancel()
		stream, err := c.api.StreamingRead(ctx, &spannerpb.ReadRequest{
			Session: session, Table: table, Columns: columns, KeySet: &spannerpb.KeySet{All: true},
			RequestOptions: &spannerpb.RequestOptions{Priority: spannerpb.RequestOptions_PRIORITY_LOW},
		})
		rows := assembler{width: len(columns), visit: visit}
		for err == nil {
			var part *spannerpb.PartialResultSet
			if part, err = stream.Recv(); err == nil {
				if err := rows.add(part); err != nil {
					return err
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return classify(err)
	})
}

// assembler makes rows of a stream of values, any of which may come in chunks.
type assembler struct {
	width int
	visit func([]*structpb.Value) error

	row []*structpb.Value
	// chunk is the start of a value that the next part goes on with.
	chunk *structpb.Value
}

func (a *assembler) add(part *spannerpb.PartialResultSet) error {
	for i, value := range part.GetValues() {
		if a.chunk != nil {
			value, a.chunk = join(a.chunk, value), nil
		}
		if part.GetChunkedValue() && i == len(part.GetValues())-1 {
			a.chunk = value
		} else if a.row = append(a.row, value); len(a.row) == a.width {
			if err := a.visit(a.row); err != nil {
				return err
			}
			a.row = a.row[:0]
		}
	}
	return nil
}

// join follows the rules of PartialResultSet: where lists meet, so do their strings or lists.
func join(head, tail *structpb.Value) *structpb.Value {
	if head.GetListValue() == nil {
		return structpb.NewStringValue(head.GetStringValue() + tail.GetStringValue())
	}
	first, rest := head.GetListValue().GetValues(), tail.GetListValue().GetValues()
	if last := len(first) - 1; last >= 0 && len(rest) > 0 {
		switch first[last].GetKind().(type) {
		case *structpb.Value_StringValue, *structpb.Value_ListValue:
			// Among floats, a string is a whole NaN or infinity, and what follows it may be of another kind.
			if _, isText := rest[0].GetKind().(*structpb.Value_StringValue); isText || rest[0].GetListValue() != nil {
				first[last], rest = join(first[last], rest[0]), rest[1:]
			}
		}
	}
	return structpb.NewListValue(&structpb.ListValue{Values: append(first, rest...)})
}
