package cluster

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestChangesOfOneSubjectWaitForEachOther(t *testing.T) {
	gone, giveUp := context.WithCancel(t.Context())
	giveUp()
	var q changeQueue
	if !q.add(&queuedChange{subject: subject{connector: "given up"}, ctx: gone}) {
		t.Error("nobody serves the first change")
	}
	for _, about := range []subject{{"a", ""}, {"b", "staging"}, {"a", ""}, {"c", "staging"}, {"d", ""}} {
		if q.add(&queuedChange{subject: about, ctx: t.Context()}) {
			t.Errorf("a second goroutine serves %v", about)
		}
	}
	for _, want := range []string{"[a b d]", "[a c]", "[]"} {
		var names []string
		for _, c := range q.take() {
			names = append(names, c.connector)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("got %v, want %s", names, want)
		}
	}
	if !q.add(new(queuedChange)) {
		t.Error("nobody serves a change that comes after the queue was empty")
	}
}

func TestAWriteEndsWithItsRequestersOrWithTheLeadOnceOneIsGone(t *testing.T) {
	for _, c := range []struct {
		leads bool
		gone  int
		want  error
	}{{true, 0, nil}, {true, 1, nil}, {true, 2, context.Canceled}, {false, 0, nil}, {false, 1, ErrRebalancing}} {
		synctest.Test(t, func(t *testing.T) {
			n := new(Node)
			n.term.Store(&term{leads: c.leads, leaseLeft: func() time.Duration { return time.Hour }})
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			changes := []*queuedChange{{ctx: t.Context()}, {ctx: t.Context()}}
			for i := range c.gone {
				changes[1-i] = &queuedChange{ctx: brief}
			}
			write, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if got := n.awaitAbandonment(write, changes); !errors.Is(got, c.want) {
				t.Errorf("%+v: got %v", c, got)
			}
		})
	}
}
