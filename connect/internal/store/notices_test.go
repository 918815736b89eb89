package store

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// refusingJournal fails only writes that have records, as a topic does.
type refusingJournal struct {
	memoryJournal
	refuses atomic.Bool
}

func (j *refusingJournal) write(ctx context.Context, records ...kafka.Record) error {
	if len(records) > 0 && j.refuses.Load() {
		return errors.New("not authorized")
	}
	return j.memoryJournal.write(ctx, records...)
}

func TestAFailedWriteOfANoticeIsAnError(t *testing.T) {
	s := newStore().Statuses
	j := &refusingJournal{memoryJournal: memoryJournal{apply: s.apply}}
	s.journal, s.log = j, slog.New(slog.DiscardHandler)
	go func() { _ = s.writeQueued(t.Context()) }()

	keep := func() error { return s.KeepNotice(t.Context(), "c", "s", Notice{Time: time.Now()}) }
	remove := func() error { return s.RemoveNotices(t.Context(), "c", func(Notice) bool { return true }) }
	for _, step := range []struct {
		name    string
		do      func() error
		refused bool
	}{
		{"a refused notice", keep, true},
		{"a notice", keep, false},
		{"a refused replacement", keep, true},
		{"a refused removal", remove, true},
		{"a removal", remove, false},
	} {
		j.refuses.Store(step.refused)
		if err := step.do(); (err != nil) != step.refused {
			t.Errorf("%s gave the error %v", step.name, err)
		}
	}
}

func TestALostNoticeNamesItsConnector(t *testing.T) {
	key := newStore().Statuses.notices.key("orders", "removed-t-0")
	if got := connectorOfStatus(&kafka.Record{Key: []byte(key)}); got != "orders" {
		t.Errorf("got %q", got)
	}
}
