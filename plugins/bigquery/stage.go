package bigquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lockstep/lockstep/connect"
)

const (
	// appendAttempts is how often an append is sent before its outcome counts as unknown.
	appendAttempts = 3
	// maxIdleStream has a stream forgotten long before it would expire.
	maxIdleStream = 6 * time.Hour
)

// stage keeps rows in BUFFERED streams, one for each target, where no reader
// sees them until they are flushed. Its methods must not overlap.
//
// A flush publishes a stream's whole prefix. So only the task that created a
// stream appends to it, and gives it up for good once it holds rows that are
// not to be published. Until then it serves stage after stage, since a project
// may create only 10,000 an hour.
type stage struct {
	*core
	// pipelines lets a write return before its appends are answered.
	pipelines bool

	mu      sync.Mutex // Guards what follows while a write sends to several targets.
	streams map[target]*bufferedStream
	// lost is set once the stage's content is in doubt, and until it is discarded.
	lost error
	// carefulUntil is zero unless the service has refused something lately.
	carefulUntil time.Time
}

type bufferedStream struct {
	stream string
	pipeline
	// created tells the table from an earlier one of its name, whose streams went with it.
	created time.Time
	// end is the number of rows in the stream. Those below prepared belong to earlier stages.
	end, prepared int64
	used          time.Time
}

// streamEnd is the part of a token that has a stream's first rows published.
type streamEnd struct {
	Stream string `json:"s"`
	Rows   int64  `json:"n"`
}

func (c *core) newStage() *stage {
	return &stage{core: c, streams: make(map[target]*bufferedStream)}
}

// write stages a batch, and returns the result of a [connect.TwoPhaseTask]'s Write.
func (s *stage) write(ctx context.Context, rows *rowBatch) error {
	if s.lost != nil {
		return s.lost
	}
	ahead, err := s.makeRoom(ctx, rows)
	if err != nil {
		return err
	}
	if err := s.reserve(ctx, rows); err != nil {
		return err
	}
	err = rows.send(ctx, s.config.concurrency, func(ctx context.Context, set *rowSet) error {
		s.mu.Lock()
		stream := s.streams[set.target]
		s.mu.Unlock()
		if stream.used = time.Now(); ahead && s.sendAhead(ctx, stream, set) {
			return nil
		}
		return s.send(ctx, stream, set)
	})
	if _, partial := errors.AsType[connect.RecordErrors](err); partial && s.lost != nil {
		return s.lost
	}
	return err
}

// reserve gives each of a batch's targets a stream.
func (s *stage) reserve(ctx context.Context, rows *rowBatch) error {
	for _, set := range rows.sets {
		if set.rows.Len() == 0 {
			continue
		}
		if _, err := s.streamFor(ctx, set); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) streamFor(ctx context.Context, set *rowSet) (*bufferedStream, error) {
	if stream := s.streams[set.target]; stream != nil {
		if stream.created.Equal(set.table.meta.CreationTime) {
			return stream, nil
		}
		if err := s.abandon(set.target, fmt.Errorf("table %v was created anew", set.table.id)); err != nil {
			return nil, err
		}
	}

	if set.target.day != 0 {
		return nil, errDayBesideLoad(set.table.id)
	}
	name, err := s.clients.createBufferedStream(ctx, set.table.id)
	if isMissing(err) {
		err = set.batch.tables.reconcile(ctx, set.table, &staleError{err: err})
	}
	if err != nil {
		// A stream whose creation went unanswered stays empty, and expires.
		return nil, classify(fmt.Errorf("create a write stream for table %v: %w", set.table.id, err))
	}
	s.env.Count("write_streams_created", 1)
	stream := &bufferedStream{
		stream:  name,
		created: set.table.meta.CreationTime,
		used:    time.Now(),
	}
	s.streams[set.target] = stream
	return stream, nil
}

// send stages a set, and waits for each reply.
func (s *stage) send(ctx context.Context, stream *bufferedStream, set *rowSet) error {
	if err := s.hearAll(ctx, stream); err != nil {
		return err
	}
	a, err := s.clients.connections.take(ctx, stream.stream, set.table.layout)
	if err != nil {
		return err
	}
	defer s.clients.connections.put(a)
	return set.drain(ctx, appendLimit, func(ctx context.Context, rows []int) ([]int, error) {
		return s.append(ctx, stream, a, set, rows)
	})
}

// append is a [request]. When a reply is lost it sends the same rows at the same
// offset, so that "already exists" means these rows: no one else appends.
func (s *stage) append(ctx context.Context, stream *bufferedStream, a *appender, set *rowSet, rows []int) ([]int, error) {
	offset := wrapperspb.Int64(stream.end)
	faults, err := a.append(ctx, set, rows, offset)
	if doubt := err; connect.IsUnknown(doubt) {
		for attempt := 1; attempt < appendAttempts && connect.IsUnknown(err); attempt++ {
			s.env.Count("appends_repeated", 1)
			faults, err = a.append(ctx, set, rows, offset)
		}
		// A refusal now proves nothing, since the first attempt may yet land.
		if status.Code(err) == codes.AlreadyExists {
			err = nil
		} else if err != nil || len(faults) > 0 {
			return nil, s.lose(doubt)
		}
	}

	switch code := status.Code(err); {
	case len(faults) > 0:
		s.beCareful()
		return a.isolate(set, rows, faults)
	case err == nil:
		stream.end += int64(len(rows))
	case code == codes.AlreadyExists, code == codes.OutOfRange:
		return nil, s.lose(fmt.Errorf("the stream does not end where it should: %w", err))
	case stream.end > 0 && (isMissing(err) || isFinalized(err)):
		// The stream has worked, so it has ended, and is not merely too new to be known.
		set.batch.tables.forget(set.table.id)
		return nil, cmp.Or(s.abandon(set.target, err), connect.Retriable(err))
	}
	return nil, err
}

// abandon drops a target's stream. It returns an error if the stage had rows in it.
func (s *stage) abandon(to target, why error) error {
	s.mu.Lock()
	stream := s.streams[to]
	delete(s.streams, to)
	s.mu.Unlock()
	s.hangUp(stream)
	if stream.end > stream.prepared {
		return s.lose(why)
	}
	return nil
}

func (s *stage) hangUp(stream *bufferedStream) {
	s.dropCarrier(stream)
	s.clients.connections.forget(stream.stream)
}

func (s *stage) lose(why error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost = connect.Unknown(fmt.Errorf("stage rows: %w", why))
	return s.lost
}

// ends lists the streams in which the stage has rows.
func (s *stage) ends() []streamEnd {
	var ends []streamEnd
	for _, stream := range s.streams {
		if stream.end > stream.prepared {
			ends = append(ends, streamEnd{Stream: stream.stream, Rows: stream.end})
		}
	}
	slices.SortFunc(ends, func(a, b streamEnd) int { return cmp.Compare(a.Stream, b.Stream) })
	return ends
}

// prepare ends the stage once all its appends are answered, and returns what is to be flushed.
func (s *stage) prepare(ctx context.Context) ([]streamEnd, error) {
	for _, stream := range s.streams {
		if s.lost != nil {
			break
		}
		if err := s.hearAll(ctx, stream); err != nil {
			return nil, err
		}
	}
	ends := s.ends()
	if s.lost != nil || len(ends) == 0 {
		return nil, s.lost
	}
	for _, end := range ends {
		s.untried.add(end)
	}
	s.retire()
	return ends, nil
}

// retire starts the next stage in each stream, and lets go of those that are out of use.
func (s *stage) retire() {
	for to, stream := range s.streams {
		if stream.prepared = stream.end; time.Since(stream.used) > maxIdleStream {
			s.hangUp(stream)
			delete(s.streams, to)
		}
	}
	if time.Now().After(s.carefulUntil) {
		s.carefulUntil = time.Time{}
	}
}

// discard gives up every stream, since any may hold the rows of a token that was
// not decided. They are not finalized, so a decided one can still be flushed.
// BigQuery drops the rest when the stream expires.
func (s *stage) discard() {
	for _, stream := range s.streams {
		s.hangUp(stream)
	}
	clear(s.streams)
	s.untried.forget()
	s.lost = nil
}
