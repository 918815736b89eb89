package pubsub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lockstep/lockstep/connect"
)

func sinkConfig(endpoint string, extra props) props {
	config := props{"cps.project": "p", "cps.topic": "out", "cps.endpoint": endpoint}
	maps.Copy(config, extra)
	return config
}

func configureSink(t *testing.T, endpoint string, extra props) *sink {
	s := new(sink)
	must(t, connect.Configure(s, sinkConfig(endpoint, extra), connect.FileAccess{}).Err())
	return s
}

// topic keeps to the rules for requests that the emulator lacks. What else depends on Pub/Sub is tested there, in test/pubsub.
type topic struct {
	pubsubpb.UnimplementedPublisherServer
	lookup error

	mu sync.Mutex
	// refusals are the answers to requests that have a message with such data.
	refusals map[string]codes.Code
	// requests has the ordering key and the data of each that was stored.
	requests []string
}

func (s *topic) GetTopic(context.Context, *pubsubpb.GetTopicRequest) (*pubsubpb.Topic, error) {
	return new(pubsubpb.Topic), s.lookup
}

func (s *topic) Publish(_ context.Context, request *pubsubpb.PublishRequest) (*pubsubpb.PublishResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, data := request.GetMessages()[0].GetOrderingKey(), ""
	for _, message := range request.GetMessages() {
		if message.GetOrderingKey() != key {
			return nil, status.Error(codes.FailedPrecondition, "a request has one ordering key")
		}
		if code, refused := s.refusals[string(message.GetData())]; refused {
			return nil, status.Error(code, "no")
		}
		data += string(message.GetData())
	}
	s.requests = append(s.requests, key+":"+data)
	return new(pubsubpb.PublishResponse), nil
}

func (s *topic) open(t *testing.T, extra props) (connect.SinkTask, error) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	pubsubpb.RegisterPublisherServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	endpoint := "http://" + listener.Addr().String()
	if extra["cps.useEmulator"] == "true" {
		t.Setenv("PUBSUB_EMULATOR_HOST", "")
		endpoint = listener.Addr().String()
	}
	env := connect.TaskEnv{Log: slog.New(slog.DiscardHandler), Count: func(string, int64) {}}
	task, err := configureSink(t, endpoint, extra).Open(t.Context(), connect.SinkEnv{TaskEnv: env})
	if err == nil {
		t.Cleanup(func() { _ = task.Close(t.Context()) })
	}
	return task, err
}

// write takes records as KEY=VALUE. It returns the stored requests, those of one key in their order, and a letter for the outcome of each record.
func (s *topic) write(t *testing.T, extra props, records string) (requests, outcomes string, err error) {
	task, err := s.open(t, extra)
	must(t, err)
	batch := new(connect.Batch)
	for pair := range strings.FieldsSeq(records) {
		key, value, _ := strings.Cut(pair, "=")
		batch.Records = append(batch.Records, connect.Record{Key: text(key), Value: text(value), Origin: connect.Origin{TopicPartition: new(connect.TopicPartition)}})
	}
	err = task.Write(t.Context(), batch)
	letters := []byte(strings.Repeat(".", len(batch.Records)))
	if failures, partial := errors.AsType[connect.RecordErrors](err); partial {
		for _, f := range failures {
			switch {
			case errors.Is(f.Err, connect.ErrHeldBack):
				letters[f.Index] = 'h'
			case connect.IsUnknown(f.Err):
				letters[f.Index] = '?'
			default:
				letters[f.Index] = 'X'
			}
		}
		err = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.requests, func(a, b string) int {
		if a[0] == ':' && b[0] == ':' {
			return strings.Compare(a, b)
		}
		return int(a[0]) - int(b[0])
	})
	return strings.Join(s.requests, " "), string(letters), err
}

func TestRequestsKeepEachKeysOrder(t *testing.T) {
	byKey := props{"orderingKeySource": "key", "maxBufferSize": "2"}
	for _, c := range []struct {
		config                      props
		records, requests, outcomes string
	}{
		{props{"maxBufferSize": "2"}, "a=1 b=2 a=3", ":12 :3", "..."},
		{props{"maxBufferBytes": "1"}, "a=1 b=2", ":1 :2", ".."},
		{props{"enableCompression": "true", "compressionBytesThreshold": "0", "cps.useEmulator": "true"}, "a=1 b=2", ":12", ".."},
		{byKey, "a=1 b=2 a=3 =4 a=5", ":4 a:13 a:5 b:2", "....."},
		{byKey, "a=1 a=2 a=away a=4 a=5 b=6", "a:12 b:6", "..???."},
		{props{"orderingKeySource": "key"}, "a=1 a=2 a=3 a=bad a=5 b=6", "a:12 a:3 b:6", "...Xh."},
		{byKey, "a=1 \xff=2 a=3", "", "hXh"},
	} {
		s := &topic{refusals: map[string]codes.Code{"bad": codes.InvalidArgument, "away": codes.Unavailable}}
		if requests, outcomes, err := s.write(t, c.config, c.records); requests != c.requests || outcomes != c.outcomes || err != nil {
			t.Errorf("%s gives %q and %s, %v; want %q and %s", c.records, requests, outcomes, err, c.requests, c.outcomes)
		}
	}
}

func TestNoRecordIsBlamedForTheTopic(t *testing.T) {
	if _, err := (&topic{lookup: status.Error(codes.NotFound, "no")}).open(t, nil); connect.IsPassing(err) || !strings.Contains(fmt.Sprint(err), "topics/out does not exist") {
		t.Errorf("got %v", err)
	}
	if _, err := (&topic{lookup: status.Error(codes.Unavailable, "no")}).open(t, nil); !connect.IsRetriable(err) {
		t.Errorf("got %v", err)
	}
	s := &topic{lookup: status.Error(codes.PermissionDenied, "no"), refusals: map[string]codes.Code{"1": codes.PermissionDenied}}
	if _, _, err := s.write(t, nil, "a=1"); connect.IsPassing(err) || !strings.Contains(fmt.Sprint(err), "pubsub.topics.publish is needed") {
		t.Errorf("got %v", err)
	}
}

func TestSinkValidation(t *testing.T) {
	for key, value := range map[string]string{"cps.topic": "projects/p/topics/out", "dedup.attribute": "google.id", "orderingKeySource": "offset"} {
		if err := connect.Configure(new(sink), sinkConfig("http://127.0.0.1:1", props{key: value}), connect.FileAccess{}).Err(); !strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("%s=%s gives %v", key, value, err)
		}
	}
	if _, err := new(sink).Strategy(connect.ExactlyOnce); err == nil {
		t.Error("the sink claims exactly once")
	}
}

func TestBatchesKeepToWhatMayBeOutstanding(t *testing.T) {
	for _, most := range []int{1, 3, 10, 1001} {
		b := configureSink(t, "http://127.0.0.1:1", props{"maxOutstandingMessages": fmt.Sprint(most), "maxOutstandingRequestBytes": fmt.Sprint(2 * most)}).batching()
		if min(b.MaxRecords, b.MaxBytes, b.Concurrency) < 1 || b.MaxRecords*b.Concurrency > most || b.MaxBytes*b.Concurrency > 2*most {
			t.Errorf("%d messages give %+v", most, b)
		}
	}
}
