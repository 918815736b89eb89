package cluster

import (
	"fmt"
	"testing"
)

func TestChangesOfOneSubjectWaitForEachOther(t *testing.T) {
	gone := make(chan struct{})
	close(gone)
	var q changeQueue
	for i, c := range []*queuedChange{
		{subject: subject{connector: "given up"}, givenUp: gone},
		{subject: subject{connector: "a"}},
		{subject: subject{"b", "staging"}},
		{subject: subject{connector: "a"}},
		{subject: subject{"c", "staging"}},
		{subject: subject{connector: "d"}},
	} {
		if first := q.add(c); first != (i == 0) {
			t.Errorf("change %d: first is %t", i, first)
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
