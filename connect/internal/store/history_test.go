package store

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowJournal ends each catch-up with the next error that it is sent.
type slowJournal struct {
	memoryJournal
	outcomes chan error
	looking  atomic.Int64
}

func (j *slowJournal) catchUp(context.Context) error {
	j.looking.Add(1)
	defer j.looking.Add(-1)
	return <-j.outcomes
}

func TestReadsShareACatchUpThatBeganAfterThemAndSucceeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, j := newHistory(), &slowJournal{outcomes: make(chan error)}
		h.open = func(context.Context) (journal, string, error) { return j, "", nil }
		var served atomic.Int64
		read := func() {
			if _, err := h.Read(t.Context(), func(HistoryKey) bool { return true }); err == nil {
				served.Add(1)
			}
		}
		go read()
		synctest.Wait()
		for range 5 {
			go read()
		}
		synctest.Wait()
		for i, step := range []struct {
			outcome error
			served  int64
		}{{nil, 1}, {errors.New("no leader"), 1}, {nil, 5}} {
			j.outcomes <- step.outcome
			if synctest.Wait(); served.Load() != step.served {
				t.Fatalf("after catch-up %d, %d reads are served, want %d", i+1, served.Load(), step.served)
			}
		}

		go read()
		go read()
		time.Sleep(2 * sharedLookWait) // On the bubble's clock.
		if j.looking.Load() != 2 {
			t.Errorf("%d of 2 reads have met a lasting outage", j.looking.Load())
		}
		close(j.outcomes)
	})
}
