package store

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

func TestTopicsAndNoticesAreKeptUntilTheirTombstones(t *testing.T) {
	const (
		topicKey  = "status-topic-t:connector-a:connector-b"
		noticeKey = "lockstep-notice-task-0:connector-a:connector-b"
		name      = "a:connector-b"
	)
	s := newStore().Statuses
	for _, step := range []struct {
		key, value string // An empty value is a tombstone.
		skipped    bool
		want       string
	}{
		{topicKey, `{}`, true, "[] [] [] "},
		{"status-topic-t", `{"topic":{}}`, true, "[] [] [] "},
		{topicKey, `{"topic":{"name":"t"}}`, false, "[a:connector-b] [t] [] "},
		{noticeKey, `{"error":"e"}`, false, "[a:connector-b] [t] [a:connector-b] e"},
		{noticeKey, `[]`, true, "[a:connector-b] [t] [a:connector-b] e"},
		{topicKey, "", false, "[] [] [a:connector-b] e"},
		{noticeKey, "", false, "[] [] [] "},
	} {
		r := &kafka.Record{Key: []byte(step.key)}
		if step.value != "" {
			r.Value = []byte(step.value)
		}
		err := s.apply(r)
		got := fmt.Sprintf("%v %v %v %s", s.TopicUsers(), s.Topics(name), s.Noticed(), s.Notices(name)["task-0"].Error)
		if got != step.want || (err != nil) != step.skipped {
			t.Errorf("after %s %s: got %q and the error %v, want %q", step.key, step.value, got, err, step.want)
		}
	}
	s.UseTopic(TaskUnit(name, 0), "t")
	s.PutNotice(name, "task-0", Notice{})
	if s.queued[topicKey].Value == nil || s.queued[noticeKey].Value == nil {
		t.Errorf("the queued records have other keys than those that are read: %v", s.queued)
	}
}
