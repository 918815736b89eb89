//go:build e2e

package javahost

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestAHostThatMisbehavesIsReplaced(t *testing.T) {
	testbed.NeedFull(t, "starts three JVMs, and waits out a timeout and a lease")
	s := newSite(t, props{"java.host.heap.bytes": "100000000", "java.host.timeout.ms": "20000", "session.timeout.ms": "15000"})
	s.start(t)
	topic, plain, shouted, hosted := s.topic(t, "first"), s.file(), s.file(), s.file()
	s.put(t, nativeSink(topic, plain), 1)
	awaitFile(t, plain, "first")
	if children := s.Children(); len(children) > 0 {
		t.Fatalf("a worker with only native connectors has started %v", children)
	}
	name := s.put(t, nativeSink(topic, shouted).With(shout).With(deadLettersTo(s.topic(t))), 1)

	s.produce(t, topic, "hoard "+s.file())
	awaitFile(t, shouted, "HOARD")
	awaitFile(t, s.LogPath(), "ran out of memory; see java.host.heap.bytes")

	frozen := signalHost(t, s.Worker, syscall.SIGSTOP)
	s.produce(t, topic, "meanwhile")
	awaitFile(t, plain, "meanwhile")
	awaitFile(t, shouted, "MEANWHILE!")
	awaitGone(t, frozen)
	s.expectNone(t, name, "records_bad")

	// A worker that is frozen cannot tell its host that the lease is over.
	s.put(t, javaSink(topic, hosted), 1)
	awaitFile(t, hosted, "meanwhile")
	must(t, s.Signal(syscall.SIGSTOP))
	awaitFile(t, hosted+".stops", "stopped")
	s.produce(t, topic, "thawed")
	must(t, s.Signal(syscall.SIGCONT))
	awaitFile(t, hosted, "thawed")
}

func TestAWorkerWithoutJavaRunsTheRest(t *testing.T) {
	s := newSite(t, nil)
	s.invoke(t, []string{"distributed"}, "JAVA_HOME="+s.dir)
	contains(t, s.refusal(t, javaSink("any", s.file())), "400", "needs Java 17 or later", s.dir+"/bin/java")
	contains(t, s.ask(t, http.MethodGet, "/connector-plugins", nil), "FileStreamSinkConnector")
}

// The leader has no host. It must keep the source away from itself, and still fence its tasks.
func TestAnExactlyOnceSourceStaysWithTheWorkersThatCanRunIt(t *testing.T) {
	testbed.NeedFull(t, "starts four JVMs")
	s := newSite(t, props{"exactly.once.source.support": "enabled"})
	first := s.start(t)
	topic, folder := s.topic(t), counting(t.TempDir())
	folder.upTo(t, "a", 300)
	folder.upTo(t, "b", 300)
	name := s.put(t, folder.source(topic), 2)
	s.awaitText(t, "/lockstep/connectors/"+name+"/delivery", `"strategy":"java_transactions","guarantee":"at_least_once"`, "KAFKA-20734")
	s.consume(t, topic, atLeast(1))
	signalHost(t, first, syscall.SIGKILL)
	s.consume(t, topic, atLeast(600))

	plain := bed.MustStartLockstep(t, s.config)
	_, err := first.Terminate(t.Context())
	must(t, err)
	s.Worker = plain
	s.awaitText(t, "/connectors/"+name+"/status", "FAILED", "the worker needs the Java host")

	able := s.start(t)
	folder.upTo(t, "c", 300)
	folder.upTo(t, "a", 600)
	eventually(t, func(ctx context.Context) error {
		status, err := s.Status(ctx, name)
		elsewhere := func(unit testbed.InstanceStatus) bool {
			return unit.State != "RUNNING" || !strings.HasSuffix(able.URL, unit.WorkerID)
		}
		if err == nil && (len(status.Tasks) != 3 || slices.ContainsFunc(append(status.Tasks, status.Connector), elsewhere)) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	want := slices.Concat(numbered("a", 600), numbered("b", 300), numbered("c", 300))
	got := s.consume(t, topic, func(values []string) bool { return slices.Contains(values, "a600") && slices.Contains(values, "c300") })
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the topic has %d records, of which %d differ, and should have %d", len(got), len(slices.Compact(got)), len(want))
	}
}
