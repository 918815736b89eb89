package writecounter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// streams serves default and buffered streams, and refuses to create the other kinds.
type streams struct {
	storagepb.UnimplementedBigQueryWriteServer
	tables *tables

	mu     sync.Mutex
	byName map[string]*stream
}

type stream struct {
	description       *storagepb.WriteStream
	appended, flushed int64
}

func (s *streams) rows() (appended, flushed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stream := range s.byName {
		appended += stream.appended
		flushed += stream.flushed
	}
	return appended, flushed
}

// with calls use on the named stream, under the lock.
func with[Reply any](s *streams, name string, use func(*stream) (*Reply, error)) (*Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stream, ok := s.byName[name]
	if parent, isDefault := strings.CutSuffix(name, "/streams/_default"); isDefault && !ok {
		stream, ok = s.openDefault(name, parent)
	}
	if !ok {
		return nil, status.Errorf(codes.NotFound, "no stream %s", name)
	}
	return use(stream)
}

// openDefault makes the stream that every table has. The caller holds the lock.
func (s *streams) openDefault(name, parent string) (*stream, bool) {
	_, ok := s.tables.lookup(parent)
	if ok {
		s.byName[name] = &stream{description: &storagepb.WriteStream{Name: name, Type: storagepb.WriteStream_COMMITTED, Location: "us"}}
	}
	return s.byName[name], ok
}

func (s *streams) CreateWriteStream(_ context.Context, request *storagepb.CreateWriteStreamRequest) (*storagepb.WriteStream, error) {
	if _, ok := s.tables.lookup(request.GetParent()); !ok {
		return nil, status.Errorf(codes.NotFound, "no table %s", request.GetParent())
	}
	if kind := request.GetWriteStream().GetType(); kind != storagepb.WriteStream_BUFFERED {
		return nil, status.Errorf(codes.Unimplemented, "%v streams are not counted", kind)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	description := &storagepb.WriteStream{
		Name:     fmt.Sprintf("%s/streams/s%d", request.GetParent(), len(s.byName)),
		Type:     storagepb.WriteStream_BUFFERED,
		Location: "us",
	}
	s.byName[description.Name] = &stream{description: description}
	return description, nil
}

func (s *streams) GetWriteStream(_ context.Context, request *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	return with(s, request.GetName(), func(stream *stream) (*storagepb.WriteStream, error) { return stream.description, nil })
}

func (s *streams) AppendRows(connection storagepb.BigQueryWrite_AppendRowsServer) error {
	var name string // Only a connection's first request has to say it.
	for {
		request, err := connection.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name = cmp.Or(request.GetWriteStream(), name)
		reply, err := with(s, name, func(stream *stream) (*storagepb.AppendRowsResponse, error) { return stream.append(request), nil })
		if err != nil {
			return err
		}
		if err := connection.Send(reply); err != nil {
			return err
		}
	}
}

func (s *stream) append(request *storagepb.AppendRowsRequest) *storagepb.AppendRowsResponse {
	start := s.appended
	if offset := request.GetOffset(); offset != nil && offset.Value != start {
		code := codes.OutOfRange
		if offset.Value < start {
			code = codes.AlreadyExists
		}
		refusal := status.Newf(code, "expected offset %d, received %d", start, offset.Value)
		return &storagepb.AppendRowsResponse{Response: &storagepb.AppendRowsResponse_Error{Error: refusal.Proto()}}
	}
	s.appended += int64(len(request.GetProtoRows().GetRows().GetSerializedRows()))
	if s.description.GetType() == storagepb.WriteStream_COMMITTED {
		s.flushed = s.appended
	}
	return &storagepb.AppendRowsResponse{
		WriteStream: s.description.Name,
		Response: &storagepb.AppendRowsResponse_AppendResult_{
			AppendResult: &storagepb.AppendRowsResponse_AppendResult{Offset: wrapperspb.Int64(start)},
		},
	}
}

func (s *streams) FlushRows(_ context.Context, request *storagepb.FlushRowsRequest) (*storagepb.FlushRowsResponse, error) {
	last := request.GetOffset().GetValue()
	return with(s, request.GetWriteStream(), func(stream *stream) (*storagepb.FlushRowsResponse, error) {
		if last >= stream.appended {
			return nil, status.Errorf(codes.OutOfRange, "offset %d is beyond the stream's %d rows", last, stream.appended)
		}
		stream.flushed = max(stream.flushed, last+1)
		return &storagepb.FlushRowsResponse{Offset: last}, nil
	})
}
