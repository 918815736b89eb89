package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lockstep/lockstep/connect"
)

// A busy stage sends its appends without waiting for their replies, and collects those before it is prepared.
//
// An append fixes which rows a stream has at its offset. If it fails, the service refuses those behind it, whose
// offsets lie beyond the stream's end. So after a failure that may pass, all are sent again as they were. Any other
// failure loses the stage, since its records have been vouched for. They are then written again with a wait
// for each reply, which can name the record at fault.

const (
	// minPipelinedBytes is the size of the batch that starts a pipeline. A task that gets smaller ones is keeping up.
	minPipelinedBytes = 64 << 10
	// These bound a task's unanswered appends, each of which keeps its rows, and may keep a connection.
	maxUnanswered      = maxConnections / 2
	maxUnansweredBytes = 8 << 20
	// carefulSpell is how long a refusal keeps a task from pipelining. A lost stage uses up a stream for each table.
	carefulSpell = time.Hour
)

// pipeline is a stream's unanswered appends.
type pipeline struct {
	// unanswered is in the order of offsets.
	unanswered []*sentAppend
	// carrier has sent them all. It is nil if there are none, or if they are to be sent again.
	carrier *appender
}

type sentAppend struct {
	*appendRequest
	bytes int
	at    time.Time
	// repeated says that the stream may have the rows already.
	repeated bool
}

// makeRoom collects the replies that have come, and waits for as many more as a
// batch needs room for. It reports whether the batch is to be pipelined.
func (s *stage) makeRoom(ctx context.Context, rows *rowBatch) (bool, error) {
	size := 0
	for _, set := range rows.sets {
		for i := range set.rows.Len() {
			size += len(set.rows.Row(i))
		}
	}
	possible := s.pipelines && s.carefulUntil.IsZero() && len(rows.sets) <= maxUnanswered && size <= maxUnansweredBytes
	for {
		oldest, appends, bytes := s.unanswered()
		if oldest == nil {
			return possible && size >= minPipelinedBytes, nil
		}
		fits := possible && appends+len(rows.sets) <= maxUnanswered && bytes+size <= maxUnansweredBytes
		if fits && oldest.carrier != nil && !oldest.carrier.hasReply() {
			return true, nil
		}
		if err := s.hear(ctx, oldest); err != nil {
			return false, err
		}
	}
}

// unanswered returns the stream that has waited longest for a reply, if any waits, and what all are waiting for.
func (s *stage) unanswered() (oldest *bufferedStream, appends, bytes int) {
	for _, stream := range s.streams {
		for _, sent := range stream.unanswered {
			appends, bytes = appends+1, bytes+sent.bytes
			if oldest == nil || sent.at.Before(oldest.unanswered[0].at) {
				oldest = stream
			}
		}
	}
	return oldest, appends, bytes
}

// sendAhead stages a set without waiting for the reply, if it fits one request on a connection that is
// known to work. So the first append on each still finds out about the table, its schema and our permission.
func (s *stage) sendAhead(ctx context.Context, stream *bufferedStream, set *rowSet) bool {
	n, size := set.cut(appendLimit)
	if n < len(set.pending) {
		return false
	}
	if len(stream.unanswered) == 0 {
		a, err := s.clients.connections.take(ctx, stream.stream, set.table.layout)
		if err != nil {
			return false
		}
		if !a.isOpen() {
			s.clients.connections.put(a)
			return false
		}
		stream.carrier = a
	}
	if stream.carrier == nil || stream.carrier.layout != set.table.layout {
		return false
	}

	request := newAppendRequest(set, set.pending, wrapperspb.Int64(stream.end))
	request.detach(size)
	stream.unanswered = append(stream.unanswered, &sentAppend{appendRequest: request, bytes: size, at: time.Now()})
	stream.end, set.pending = stream.end+int64(n), set.pending[:0]
	if stream.carrier.send(ctx, request) != nil {
		s.dropCarrier(stream) // Sending them again will meet the cause, if that lasts.
	}
	return true
}

// hearAll returns nil once a stream has no unanswered append.
func (s *stage) hearAll(ctx context.Context, stream *bufferedStream) error {
	for len(stream.unanswered) > 0 {
		if err := s.hear(ctx, stream); err != nil {
			return err
		}
	}
	return nil
}

// hear returns nil once a stream has the rows of its oldest unanswered append. After
// a [connect.Retriable] error it may be called again, and any other has lost the stage.
func (s *stage) hear(ctx context.Context, stream *bufferedStream) error {
	for attempt := 1; ; attempt++ {
		err := s.nextReply(ctx, stream)
		if err == nil || status.Code(err) == codes.AlreadyExists && stream.unanswered[0].repeated {
			stream.unanswered[0].release()
			if stream.unanswered = slices.Delete(stream.unanswered, 0, 1); len(stream.unanswered) == 0 {
				s.clients.connections.put(stream.carrier)
				stream.carrier = nil
			}
			return nil
		}
		s.dropCarrier(stream)
		switch err = fmt.Errorf("append to write stream %s: %w", stream.stream, err); {
		case connect.IsRetriable(err):
			return err
		case !connect.IsUnknown(err):
			s.beCareful()
			return s.lose(err)
		case attempt == appendAttempts:
			return s.lose(err)
		}
	}
}

func (s *stage) nextReply(ctx context.Context, stream *bufferedStream) (err error) {
	if stream.carrier == nil {
		if stream.carrier, err = s.clients.connections.take(ctx, stream.stream, stream.unanswered[0].layout); err != nil {
			return err
		}
		for _, sent := range stream.unanswered {
			s.env.Count("appends_repeated", 1)
			sent.repeated = true
			if err := stream.carrier.send(ctx, sent.appendRequest); err != nil {
				return err
			}
		}
	}
	faults, err := stream.carrier.receive(ctx)
	if len(faults) > 0 {
		return errors.New("BigQuery refused a row: " + faults[0].GetMessage())
	}
	return err
}

// dropCarrier gives up on the replies that a stream's connection still owes.
func (s *stage) dropCarrier(stream *bufferedStream) {
	if stream.carrier != nil {
		stream.carrier.close()
		s.clients.connections.put(stream.carrier)
		stream.carrier = nil
	}
}

// beCareful stops pipelining for a while, and at least until a stage is prepared.
func (s *stage) beCareful() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.carefulUntil = time.Now().Add(carefulSpell)
}
