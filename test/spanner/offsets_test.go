//go:build e2e

package spanner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lockstep/lockstep/internal/testbed"
)

func testOffsets(t *testing.T) {
	p := newPipeline(t, journalMode, nil)
	p.flowWave(t, p.worker)
	admin, topic, group := kadm.NewClient(p.client), p.connector.Name, p.connector.Group()
	moveTo := func(offset int) any { return testbed.SinkOffset(topic, 0, int64(offset)) }
	// whileStopped returns how many records the change had stored again.
	doubled := 0
	whileStopped := func(change func()) int {
		t.Helper()
		p.request(t, p.worker, http.MethodPut, "/stop", nil)
		p.awaitMembers(t, p.worker, 0)
		change()
		p.request(t, p.worker, http.MethodPut, "/resume", nil)
		p.flowWave(t, p.worker)
		got, earlier := p.audit(t), doubled
		if doubled = got.doubled; got.missing+got.stale > 0 {
			t.Fatalf("got %+v", got)
		}
		return doubled - earlier
	}
	expect := func(what string, got, want int) {
		t.Helper()
		if got != want {
			t.Errorf("%s had %d records stored again, want %d", what, got, want)
		}
	}

	expect("losing the group's offsets", whileStopped(func() {
		_, err := admin.DeleteGroup(t.Context(), group)
		must(t, err)
	}), 0)

	expect("setting an offset to where it is, behind the fence", whileStopped(func() {
		var behind kadm.Offsets
		behind.AddOffset(topic, 0, 3, -1)
		must(t, admin.CommitAllOffsets(t.Context(), group, behind))
		p.request(t, p.worker, http.MethodPatch, "/offsets", moveTo(3))
	}), 0)

	ends, err := admin.ListEndOffsets(t.Context(), topic)
	must(t, err)
	end := int(ends[topic][0].Offset)
	expect("going back", whileStopped(func() { p.request(t, p.worker, http.MethodPatch, "/offsets", moveTo(end-7)) }), 7)

	expect("a reset that Spanner refuses", whileStopped(func() {
		p.proxy.setScreen(func(string, proto.Message) error { return status.Error(codes.PermissionDenied, "denied") })
		defer p.proxy.screen.Store(nil)
		expectError(t, p.worker.Do(t.Context(), http.MethodDelete, "/connectors/"+topic+"/offsets", nil, nil), "no offset was changed")
	}), 0)

	sent := p.sent
	expect("a reset", whileStopped(func() { p.request(t, p.worker, http.MethodDelete, "/offsets", nil) }), sent)
}

// A bad row first fails its task, which must not have let the fence pass it.
func testDeadLetters(t *testing.T) {
	m := insertMode
	m.ddl = "CREATE TABLE changes (id INT64, n INT64, CONSTRAINT positive CHECK (n > 0)) PRIMARY KEY (n)"
	p := newPipeline(t, m, nil)
	bad := &kgo.Record{Topic: p.connector.Name, Key: []byte("1"), Value: []byte(`{"id":1,"n":-1}`)}
	p.send(t, p.change(1, false), p.change(1, false), bad, p.change(1, false))
	eventually(t, func(ctx context.Context) error {
		state, err := p.worker.Status(ctx, p.connector.Name)
		if failure := state.Failure(); err == nil && (failure == nil || !strings.Contains(failure.Error(), "offset 2")) {
			return fmt.Errorf("no task has failed at the bad row: %+v", state)
		}
		return err
	})
	p.expect(t, "SELECT MAX(next_offset), (SELECT COUNT(*) FROM changes) FROM "+fenceTable, "[[2 2]]")

	letters := testbed.UniqueName("dead")
	must(t, p.kafka.CreateTopic(t.Context(), letters, 1, nil))
	p.kafka.DeleteAfter(t, letters)
	p.deploy(t, p.worker, props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": letters, "errors.deadletterqueue.context.headers.enable": "true",
	})
	eventually(t, func(ctx context.Context) error {
		state, err := p.worker.Status(ctx, p.connector.Name)
		return errors.Join(err, state.Failure())
	})
	p.flowWave(t, p.worker)
	p.mustBeExact(t, "around a bad row")

	reader, err := p.kafka.Client(kgo.ConsumeTopics(letters))
	must(t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	fetches := reader.PollRecords(ctx, 1)
	must(t, fetches.Err())
	letter := fetches.Records()[0]
	if reasons := fmt.Sprintf("%s", letter.Headers); string(letter.Value) != string(bad.Value) || !strings.Contains(reasons, "positive") {
		t.Errorf("the dead letter is %s, with the headers %s", letter.Value, reasons)
	}
}
