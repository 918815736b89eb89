package store

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// noticePrefix starts keys that Java passes over, with a warning.
const noticePrefix = "lockstep-notice-"

// NoticeKind is what a [Notice] tells of.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeRemoved is of records that Kafka removed before a sink read them, and that the sink went on without.
	NoticeRemoved NoticeKind = "removed_unread"
	// NoticeFailure is of the failure that a connector or a task had when it was stopped.
	NoticeFailure NoticeKind = "failure"
	// NoticeLastError is of the last error of a task that had not failed when it was stopped.
	NoticeLastError NoticeKind = "last_error"
)

// Notice is trouble that no status shows any more, and that a person has yet to acknowledge.
type Notice struct {
	Kind  NoticeKind `json:"kind"`
	Time  time.Time  `json:"time"`
	Error string     `json:"error"`
	// Task is nil for the connector's own.
	Task     *int             `json:"task,omitempty"`
	Counters map[string]int64 `json:"counters,omitempty"`
	// First and Last are the lowest and the highest offset that were removed.
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
}

// Notices returns a connector's, by subject.
func (s *Statuses) Notices(connector string) map[string]Notice {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.notices[connector])
}

// Noticed returns the connectors that have notices.
func (s *Statuses) Noticed() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.notices))
}

// PutNotice queues a notice in place of any other on its subject, which has no colon.
func (s *Statuses) PutNotice(connector, subject string, notice Notice) {
	notice.Error = notice.Error[:min(len(notice.Error), maxTraceBytes)]
	s.queue(jsonRecord(noticeKey(connector, subject), notice))
}

// DropNotices queues the removal of those that are chosen.
func (s *Statuses) DropNotices(connector string, chosen func(Notice) bool) {
	for subject, notice := range s.Notices(connector) {
		if chosen(notice) {
			s.queue(kafka.Record{Key: []byte(noticeKey(connector, subject))})
		}
	}
}

func noticeKey(connector, subject string) string {
	return noticePrefix + subject + topicSeparator + connector
}

func (s *Statuses) applyNotice(key string, value []byte) error {
	subject, connector, ok := strings.Cut(key, topicSeparator)
	if !ok {
		return errors.New("its key names no connector")
	}
	var notice Notice
	if value != nil && json.Unmarshal(value, &notice) != nil {
		return errUnreadable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if value == nil {
		if delete(s.notices[connector], subject); len(s.notices[connector]) == 0 {
			delete(s.notices, connector)
		}
		return nil
	}
	if s.notices[connector] == nil {
		s.notices[connector] = make(map[string]Notice)
	}
	s.notices[connector][subject] = notice
	return nil
}
