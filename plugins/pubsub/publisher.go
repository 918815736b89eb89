package pubsub

import (
	"context"
	"fmt"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lockstep/lockstep/connect"
)

// maxLanes is how many requests a batch has in flight. A request can have only one ordering key, so there may be one for each record.
const maxLanes = 64

// publisher is the sink's task. It makes the API's calls itself: the client library's
// Publisher keeps messages after the call, and fails a whole request for one bad message.
type publisher struct {
	config *sink
	conn   *grpc.ClientConn
	client pubsubpb.PublisherClient
	env    connect.TaskEnv
}

func newPublisher(config *sink, conn *grpc.ClientConn, env connect.TaskEnv) *publisher {
	return &publisher{config: config, conn: conn, client: pubsubpb.NewPublisherClient(conn), env: env}
}

// outgoing is a record's message.
type outgoing struct {
	record  int
	message *pubsubpb.PubsubMessage
	// size is what it adds to a request.
	size int64
}

func (s *sink) outgoing(ctx context.Context, record *connect.Record, index int) (outgoing, error) {
	const framing = 5
	message, err := s.composer.compose(ctx, record)
	if err != nil {
		return outgoing{}, err
	}
	o := outgoing{index, message, int64(proto.Size(message)) + framing}
	if o.size > maxRequestBytes {
		return outgoing{}, fmt.Errorf("the message has %d bytes, and Pub/Sub takes about 10 MB", o.size)
	}
	return o, nil
}

func (p *publisher) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(toTopic(ctx, p.config.path()), callTimeout)
	defer cancel()
	_, err := p.client.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: p.config.path()})
	if err == nil || status.Code(err) == codes.PermissionDenied {
		return nil // The role of a publisher does not include this. If more is lacking, the first request says so.
	}
	return p.explain(err, connect.Retriable)
}

func (p *publisher) explain(err error, passing func(error) error) error {
	return explain(err, "topic", p.config.path(), mayPublish, passing)
}

func (p *publisher) Batching() connect.Batching { return p.config.batching() }

// Write publishes nothing beside a record that it cannot make a message of. If that stops the task, no later record has overtaken it.
func (p *publisher) Write(ctx context.Context, batch *connect.Batch) error {
	var failures connect.RecordErrors
	all := make([]outgoing, 0, len(batch.Records))
	for i := range batch.Records {
		if o, err := p.config.outgoing(ctx, &batch.Records[i], i); err != nil {
			failures = append(failures, connect.RecordError{Index: i, Err: err})
		} else if o.message != nil {
			all = append(all, o)
		}
	}
	if len(failures) > 0 {
		return fail(failures, all, connect.ErrHeldBack)
	}

	lanes := p.lanes(all)
	results := make([]connect.RecordErrors, len(lanes))
	var sending errgroup.Group
	sending.SetLimit(maxLanes)
	for i, lane := range lanes {
		sending.Go(func() (err error) {
			results[i], err = p.drain(ctx, lane)
			return err
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	for _, result := range results {
		failures = append(failures, result...)
	}
	return failures.OrNil()
}

func fail(failures connect.RecordErrors, messages []outgoing, why error) connect.RecordErrors {
	for _, o := range messages {
		failures = append(failures, connect.RecordError{Index: o.record, Err: why})
	}
	return failures
}

// lanes returns runs of messages that may overtake each other: one for each ordering key, and one for each request without.
func (p *publisher) lanes(all []outgoing) (lanes [][]outgoing) {
	var keyless []outgoing
	byKey := make(map[string]int)
	for _, o := range all {
		key := o.message.GetOrderingKey()
		switch at, known := byKey[key]; {
		case key == "":
			keyless = append(keyless, o)
		case known:
			lanes[at] = append(lanes[at], o)
		default:
			byKey[key], lanes = len(lanes), append(lanes, []outgoing{o})
		}
	}
	for len(keyless) > 0 {
		n := p.cut(keyless, p.config.requestMessages)
		lanes, keyless = append(lanes, keyless[:n]), keyless[n:]
	}
	return lanes
}

// cut returns how many messages go in the next request, which is at least one.
func (p *publisher) cut(lane []outgoing, limit int) int {
	n, size := 1, lane[0].size
	for ; n < min(len(lane), limit, maxRequestMessages) && size+lane[n].size <= min(p.config.requestBytes, maxRequestBytes); n++ {
		size += lane[n].size
	}
	return n
}

// drain publishes a lane in order, and ends at the first request that fails. The service does not
// say which message it refuses, as for the topic's schema, so such a request is halved until one is left.
func (p *publisher) drain(ctx context.Context, lane []outgoing) (connect.RecordErrors, error) {
	for limit := p.config.requestMessages; len(lane) > 0; {
		n := p.cut(lane, limit)
		switch err := p.publish(ctx, lane[:n]); {
		case err == nil:
			lane = lane[n:]
		case status.Code(err) != codes.InvalidArgument:
			if err = p.explain(err, connect.Unknown); !connect.IsPassing(err) {
				return nil, err
			}
			return fail(nil, lane, err), nil
		case n > 1:
			limit = n / 2
		default:
			refused := fail(nil, lane[:1], fmt.Errorf("topic %s refused the message: %w", p.config.path(), err))
			return fail(refused, lane[1:], connect.ErrHeldBack), nil
		}
	}
	return nil, nil
}

func (p *publisher) publish(ctx context.Context, messages []outgoing) error {
	request, size := &pubsubpb.PublishRequest{Topic: p.config.path(), Messages: make([]*pubsubpb.PubsubMessage, len(messages))}, int64(0)
	for i, o := range messages {
		request.Messages[i], size = o.message, size+o.size
	}
	var options []grpc.CallOption
	if p.config.compresses && size >= p.config.compressFrom {
		options = append(options, grpc.UseCompressor(gzip.Name))
	}
	ctx, cancel := context.WithTimeout(toTopic(ctx, request.GetTopic()), p.config.requestTimeout)
	defer cancel()
	p.env.Count("publish_requests", 1)
	_, err := p.client.Publish(ctx, request, options...)
	return err
}

func (p *publisher) Close(context.Context) error { return p.conn.Close() }
