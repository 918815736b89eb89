package worker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// startStrictBroker is one broker that, unlike the embedded one, refuses more replicas. Like MSK Serverless, it refuses a segment size.
func startStrictBroker(t *testing.T) *broker {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	cluster.ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		topic := req.(*kmsg.CreateTopicsRequest).Topics[0]
		for _, setting := range topic.Configs {
			if strings.HasPrefix(setting.Name, "segment.") {
				res := req.ResponseKind().(*kmsg.CreateTopicsResponse)
				res.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
				return res, nil, true
			}
		}
		return nil, nil, false
	})
	return &broker{cluster, t}
}

func TestDefaultTopicsFitOneBroker(t *testing.T) {
	b := startStrictBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "{not json")...)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	config := with(with(sinkProps("in"), schemalessJSON), withDeadLetters)
	w.create("c", config)
	b.consume("dead", 1)
	b.consume("connect-offsets-history", 1)
	contains(t, w.log.String(), "fewer replicas than usual")

	w.create("given", with(config, props{"errors.deadletterqueue.topic.name": "other", "errors.deadletterqueue.topic.replication.factor": "3"}))
	contains(t, w.awaitFailure("given"), "INVALID_REPLICATION_FACTOR")
	other, _ := b.launch(props{"status.storage.topic": "other", "status.storage.replication.factor": "3"})
	contains(t, fmt.Sprint(other.stop()), "INVALID_REPLICATION_FACTOR")
}

func TestInternalTopicsNeedNotBeCreated(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "a")...)
	compacted := props{"cleanup.policy": "compact"}
	must(t, b.CreateTopic("connect-configs", 1, compacted))
	must(t, b.CreateTopic("connect-offsets", 1, compacted))
	config := props{"internal.topics.automatic.creation.enable": "false"}
	w, _ := b.launch(config)
	contains(t, fmt.Sprint(w.stop()), "connect-status", "internal.topics.automatic.creation.enable is false")

	must(t, b.CreateTopic("connect-status", 1, compacted))
	sink := &memorySink{}
	w = b.startWorker(config, sink.plugin())
	w.create("c", sinkProps("in"))
	sink.await(t, "a")
	contains(t, w.log.String(), "history will be kept in the offsets topic")
}
