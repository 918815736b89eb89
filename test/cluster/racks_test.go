//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestASinkReadsFromItsRackUntilThatReplicaFallsBehind(t *testing.T) {
	testbed.NeedFull(t, "starts two brokers")
	ctx := t.Context()
	inRack := func(rack string) testbed.KafkaOptions {
		return testbed.KafkaOptions{Properties: testbed.Properties{
			"broker.rack": rack, "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		}}
	}
	leader, err := bed.StartKafkaWith(ctx, testbed.AnyPort, inRack("far"))
	must(t, err)
	leader.KillAfter(t)
	out := filepath.Join(t.TempDir(), "out")
	// Before the second broker, so that the first has the worker's topics and the groups. The defaults must fit that one.
	config := testbed.SmallCluster(leader.Kafka).With(testbed.Properties{
		"consumer.client.rack": "near", "file.allowed.paths": filepath.Dir(out), "value.converter": "org.apache.kafka.connect.storage.StringConverter",
	})
	for _, topic := range []string{"config", "offset", "status"} {
		delete(config, topic+".storage.replication.factor")
	}
	w := bed.MustStartLockstep(t, config)
	must(t, leader.CreateTopic(ctx, "in", 1, nil))
	must(t, w.CreateConnector(ctx, testbed.Connector{Name: "c", Config: testbed.Properties{"connector.class": "FileStreamSink", "topics": "in", "file": out}}))
	var written string
	pass := func(value string) {
		written += value + "\n"
		must(t, leader.Produce(ctx, "in", slices.Values([]*kgo.Record{kgo.StringRecord(value)})))
		eventually(t, func(context.Context) error {
			if got, err := os.ReadFile(out); string(got) != written {
				return fmt.Errorf("the sink has %q and %w, want %q", got, err, written)
			}
			return nil
		})
	}
	pass("from the leader")

	follower, err := bed.AddBroker(ctx, leader, 2, inRack("near"))
	must(t, err)
	follower.KillAfter(t)
	eventually(t, func(ctx context.Context) error {
		return leader.Admin(func(admin *kadm.Client) error {
			var moves kadm.AlterPartitionAssignmentsReq
			moves.Assign("in", 0, []int32{1, 2})
			_, _ = admin.AlterPartitionAssignments(ctx, moves)
			if topics, err := admin.ListTopics(ctx, "in"); len(topics["in"].Partitions[0].ISR) != 2 {
				return fmt.Errorf("the follower is not in sync: %w", err)
			}
			return nil
		})
	})
	logged := func(text string) (count int) {
		log, err := os.ReadFile(w.LogPath())
		must(t, err)
		return strings.Count(string(log), text)
	}
	const following, leaving = "reading from a follower", "reading from the leader, in place of a follower"
	eventually(t, func(context.Context) error {
		if logged(following) <= logged(leaving) {
			return fmt.Errorf("the log lacks %q", following)
		}
		return nil
	})
	left := logged(leaving)
	pass("from the follower")
	if logged(leaving) != left {
		t.Error("the sink has left a follower that is in sync")
	}

	must(t, follower.Signal(syscall.SIGSTOP))
	pass("from the leader again")
	if logged(leaving) == left {
		t.Error("the sink has not left the frozen follower")
	}
}
