//go:build e2e

package spanner

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestWorker(t *testing.T) {
	tests := map[string]func(*testing.T){
		"at least once":               testBlindModeRepeats,
		"control without a fence":     testZombieWithoutFence,
		"control with a broken fence": testCrashWithBlindFence,
		"offsets":                     testOffsets,
		"dead letters":                testDeadLetters,
	}
	for name, m := range map[string]mode{"upsert": upsertMode, "insert": insertMode, "journal": journalMode} {
		tests[name+" crashes"] = func(t *testing.T) { testCrashes(t, newPipeline(t, m, nil)) }
		if name != "journal" {
			tests[name+" zombies"] = func(t *testing.T) { testZombies(t, newPipeline(t, m, shortSession)) }
		}
	}
	tests["by default"] = testDefaultSettings
	tests["two topics in one table"] = testSharedTable
	testbed.Together(t, tests)
}

func testCrashes(t *testing.T, p *pipeline) {
	settled := func(format string, args ...any) {
		t.Helper()
		p.awaitCommitted(t, p.worker)
		p.mustBeExact(t, fmt.Sprintf(format, args...))
	}
	p.flowWave(t, p.worker)
	for _, s := range []step{fenceRead, rowsCommit, offsetCommit} {
		for _, at := range []point{before(s), after(s)} {
			p.killAt(t, at, p.sendWave)
			p.start(t)
			settled("SIGKILL %v", at)
		}
		p.catch(t, after(s), p.sendWave).Lose()
		settled("the reply to %s lost", s)
	}

	// The steps of a start, each while Spanner is ahead of Kafka.
	for _, s := range []step{claimCommit, offsetCommit} {
		p.killAt(t, after(rowsCommit), p.sendWave)
		p.killAt(t, before(s), p.start)
		p.killAt(t, after(s), p.start)
		p.catch(t, after(s), p.start).Lose()
		settled("faults at %s of a start", s)
	}

	for _, tasks := range []int{5, 1} {
		c := p.catch(t, after(rowsCommit), p.sendWave)
		p.deploy(t, p.worker, props{"tasks.max": fmt.Sprint(tasks)})
		c.Lose()
		p.sendWave(t)
		p.awaitMembers(t, p.worker, tasks)
		settled("tasks.max changed to %d", tasks)
	}
	t.Logf("%d records", p.sent)
}

// shortSession has the group drop a frozen worker soon.
var shortSession = props{"consumer.override.session.timeout.ms": "3000"}

// freezeAt stops the worker while it has a request at the point, has a rival cluster in the same consumer
// group write newer values, and then lets the request and the worker go on.
func (p *pipeline) freezeAt(t *testing.T, at point, cause func(*testing.T)) {
	t.Helper()
	rival := p.startWorker(t)
	c := p.catch(t, at, cause)
	must(t, p.worker.Signal(syscall.SIGSTOP))
	p.deploy(t, rival, props{"tasks.max": "3"})
	p.awaitMembers(t, rival, 3)
	p.flowWave(t, rival)

	c.Release()
	must(t, p.worker.Signal(syscall.SIGCONT))
	// By the time that it has joined again, it has done what harm it can.
	p.awaitMembers(t, p.worker, 5)
	p.flowWave(t, p.worker)
	p.request(t, rival, http.MethodDelete, "", nil)
	p.awaitMembers(t, p.worker, 2)
	rival.Kill()
}

func testZombies(t *testing.T, p *pipeline) {
	p.flowWave(t, p.worker)
	for _, at := range []point{before(fenceRead), before(rowsCommit)} {
		p.freezeAt(t, at, p.sendWave)
		p.mustBeExact(t, fmt.Sprint("SIGSTOP ", at))
	}

	p.freezeAt(t, before(fenceRead), func(t *testing.T) { must(t, p.worker.Restart(t.Context())) })
	p.mustBeExact(t, "SIGSTOP before a claim")

	// What a late claim leaves when no rebalance follows it: the rightful owners are shut out, and have to claim again.
	must(t, p.Update(t.Context(), "UPDATE "+fenceTable+" SET epoch = epoch + 1 WHERE TRUE"))
	p.catch(t, after(claimCommit), p.sendWave).Release()
	p.awaitCommitted(t, p.worker)
	p.mustBeExact(t, "a late claim")
}

func testZombieWithoutFence(t *testing.T) {
	p := newPipeline(t, blindMode, shortSession)
	p.flowWave(t, p.worker)
	p.freezeAt(t, before(rowsCommit), p.sendWave)
	got := p.audit(t)
	if t.Logf("%+v", got); got.stale == 0 {
		t.Error("the zombie left no stale row, so the audit of the exact mode shows nothing")
	}
}

func testCrashWithBlindFence(t *testing.T) {
	p := newPipeline(t, journalMode, nil)
	p.flowWave(t, p.worker)
	p.proxy.blind.Store(true)
	p.catch(t, after(rowsCommit), p.sendWave).Lose()
	p.awaitCommitted(t, p.worker)
	got := p.audit(t)
	if t.Logf("%+v", got); got.doubled == 0 || got.missing > 0 {
		t.Error("want doubled rows and no missing ones, or the audit of the exact mode shows nothing")
	}
}

func testBlindModeRepeats(t *testing.T) {
	p := newPipeline(t, blindMode, nil)
	p.flowWave(t, p.worker)
	repeats := 0
	for _, at := range []point{after(rowsCommit), before(offsetCommit)} {
		p.killAt(t, at, p.sendWave)
		p.start(t)
		p.awaitCommitted(t, p.worker)
		got := p.audit(t)
		if t.Logf("SIGKILL %v: %+v", at, got); got.rewritten == repeats || got != (audit{rewritten: got.rewritten}) {
			t.Fatal("want more rows written again, and none of the rest")
		}
		repeats = got.rewritten
	}
	p.expect(t, "SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = ''", "[[changes]]")
}
