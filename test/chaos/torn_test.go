//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lockstep/lockstep/internal/testbed"
)

const tornLines = 100

// A coordinator that is killed and starts again at once takes itself for the coordinator still, and carries out a
// decision to commit that it never replicated. Its successor has the transaction open. See docs/sources.md.
func TestASourceSurvivesACommitThatOnlyADeadCoordinatorKnows(t *testing.T) {
	testbed.NeedFull(t, "waits out two sessions of a broker")
	// Long enough for a broker to start on a busy machine.
	kafka := startBrokers(t, props{"broker.session.timeout.ms": "50000"})
	t.Run("the worker dies too", func(t *testing.T) { tearACommit(t, kafka, true) })
	t.Run("the worker lives", func(t *testing.T) { tearACommit(t, kafka, false) })
}

func tearACommit(t *testing.T, kafka *brokers, workerDies bool) {
	ctx, name := t.Context(), testbed.UniqueName("torn")
	must(t, kafka.createTopic(ctx, name, nil))
	cluster := clusterConfig(kafka).With(props{"producer.transaction.timeout.ms": "800000"})
	w, id := startWorker(t, kafka, cluster, 0), cluster["group.id"]+"-"+name+"-0"
	file, err := os.Create(filepath.Join(bed.Dir(), name))
	must(t, err)
	defer file.Close()
	must(t, await(ctx, func(ctx context.Context) error {
		return w.Do(ctx, http.MethodPut, "/connectors/"+name+"/config", props{
			"connector.class": "org.apache.kafka.connect.file.FileStreamSourceConnector", "file": file.Name(), "topic": name,
			"value.converter": "org.apache.kafka.connect.storage.StringConverter", "key.converter": "org.apache.kafka.connect.storage.StringConverter",
			// Keys spread the lines over all partitions.
			"transforms": "hoist,key", "transforms.hoist.type": "org.apache.kafka.connect.transforms.HoistField$Value", "transforms.hoist.field": "line",
			"transforms.key.type": "org.apache.kafka.connect.transforms.ValueToKey", "transforms.key.fields": "line",
		}, nil)
	}))
	written := 0
	write := func() {
		var text []byte
		for end := written + tornLines; written < end; written++ {
			text = fmt.Appendln(text, written)
		}
		_, err := file.Write(text)
		must(t, err)
	}
	write()
	expectEachLineOnce(t, kafka, name, written)
	must(t, await(ctx, kafka.inSync))

	found := kafka.admin.FindTxnCoordinators(ctx, id)[id]
	must(t, found.Err)
	coordinator := kafka.servers[found.NodeID-1]
	killWhileCommitting(t, kafka, coordinator, w, write, workerDies)
	must(t, coordinator.Start(ctx))
	must(t, await(ctx, kafka.inSync))
	if log, _ := os.ReadFile(coordinator.LogPath()); !regexp.MustCompile(`Sending txn markers for \w+\(` + id + `,\d+,COMMIT`).Match(log) {
		t.Error("the coordinator did not act on its own decision, so the test proves nothing")
	}
	if workerDies {
		must(t, w.Start(ctx))
	}
	write()
	expectEachLineOnce(t, kafka, name, written)
}

// killWhileCommitting kills the coordinator when it has written its decision, and no follower has.
func killWhileCommitting(t *testing.T, kafka *brokers, coordinator *testbed.KafkaServer, w *worker, write func(), workerDies bool) {
	ctx := t.Context()
	var taken atomic.Bool
	caught, released := make(chan struct{}), make(chan struct{})
	w.proxy.HoldRequests(func(key kmsg.Key) {
		if key == kmsg.EndTxn && taken.CompareAndSwap(false, true) {
			close(caught)
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	})
	write()
	<-caught
	if workerDies {
		w.Kill()
	}
	followers := slices.DeleteFunc(slices.Clone(kafka.servers), func(s *testbed.KafkaServer) bool { return s == coordinator })
	must(t, together(followers, func(s *testbed.KafkaServer) error { return s.Signal(syscall.SIGSTOP) }))
	pause(ctx, time.Second) // Their waiting fetches end empty.
	close(released)
	pause(ctx, time.Second)
	coordinator.Kill()
	must(t, together(followers, func(s *testbed.KafkaServer) error { return s.Signal(syscall.SIGCONT) }))
}

// expectEachLineOnce waits for the last line.
func expectEachLineOnce(t *testing.T, kafka *brokers, topic string, lines int) {
	t.Helper()
	copies := make(map[string]int)
	count := func(line int) int { return copies[fmt.Sprintf("Struct{line=%d}", line)] }
	read := func(ctx context.Context) error {
		records, err := kafka.readAll(ctx, topic)
		clear(copies)
		for _, r := range records {
			copies[string(r.Value)]++
		}
		if err == nil && count(lines-1) == 0 {
			return fmt.Errorf("the last line is not among %d records", len(records))
		}
		return err
	}
	// Twice, since the first may have asked for a partition's end before the last transaction wrote there.
	must(t, await(t.Context(), read))
	must(t, await(t.Context(), read))
	var wrong []string
	for line := range lines {
		if count(line) != 1 {
			wrong = append(wrong, fmt.Sprintf("%d×%d", count(line), line))
		}
	}
	if len(wrong) > 0 {
		t.Fatalf("%d lines are not there once: %s", len(wrong), strings.Join(wrong, " "))
	}
}
