package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"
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

func parseNotice(value []byte) (notice Notice, ok bool) {
	ok = json.Unmarshal(value, &notice) == nil
	return notice, ok
}

// Notices returns a connector's, by subject.
func (s *Statuses) Notices(connector string) map[string]Notice { return s.notices.of(connector) }

// Noticed returns the connectors that have notices.
func (s *Statuses) Noticed() []string { return s.notices.connectors() }

// PutNotice queues a notice in place of any other on its subject, which has no colon.
func (s *Statuses) PutNotice(connector, subject string, notice Notice) {
	notice.Error = notice.Error[:min(len(notice.Error), maxTraceBytes)]
	s.queue(jsonRecord(s.notices.key(connector, subject), notice))
}

// DropNotices queues the removal of those that are chosen.
func (s *Statuses) DropNotices(connector string, chosen func(Notice) bool) {
	for subject, notice := range s.Notices(connector) {
		if chosen(notice) {
			s.queue(s.notices.tombstone(connector, subject))
		}
	}
}

// KeepNotice is [Statuses.PutNotice], and fails unless the topic then shows the notice.
func (s *Statuses) KeepNotice(ctx context.Context, connector, subject string, notice Notice) error {
	s.PutNotice(connector, subject, notice)
	if err := s.Flush(ctx); err != nil {
		return err
	}
	if !s.shows(connector, subject, notice) {
		return errors.New("a notice could not be written to the status topic; the worker's log says why")
	}
	return nil
}

// RemoveNotices is [Statuses.DropNotices], and fails if the topic then still shows one of them.
func (s *Statuses) RemoveNotices(ctx context.Context, connector string, chosen func(Notice) bool) error {
	before := s.Notices(connector)
	s.DropNotices(connector, chosen)
	if err := s.Flush(ctx); err != nil {
		return err
	}
	for subject, notice := range before {
		if chosen(notice) && s.shows(connector, subject, notice) {
			return errors.New("a notice could not be removed from the status topic; the worker's log says why")
		}
	}
	return nil
}

// shows tells a notice from others on its subject by its time.
func (s *Statuses) shows(connector, subject string, notice Notice) bool {
	stored, found := s.Notices(connector)[subject]
	return found && stored.Time.Equal(notice.Time)
}
