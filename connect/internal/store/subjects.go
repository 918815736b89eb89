package store

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// subjectSeparator stands in a key between the subject, which has no colon, and the connector (KIP-558).
const subjectSeparator = ":connector-"

// subjects holds the status topic's records of one kind, of which a connector has one for each subject.
type subjects[V any] struct {
	prefix string
	parse  func(value []byte) (_ V, ok bool)

	mu sync.Mutex
	// held is by connector, and then by subject.
	held map[string]map[string]V
}

func newSubjects[V any](prefix string, parse func([]byte) (V, bool)) *subjects[V] {
	return &subjects[V]{prefix: prefix, parse: parse, held: make(map[string]map[string]V)}
}

func (s *subjects[V]) key(connector, subject string) string {
	return s.prefix + subject + subjectSeparator + connector
}

func (s *subjects[V]) tombstone(connector, subject string) kafka.Record {
	return kafka.Record{Key: []byte(s.key(connector, subject))}
}

func (s *subjects[V]) has(connector, subject string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.held[connector][subject]
	return found
}

func (s *subjects[V]) of(connector string) map[string]V {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.held[connector])
}

func (s *subjects[V]) connectors() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.held))
}

// apply takes a record's key without the prefix.
func (s *subjects[V]) apply(key string, value []byte) error {
	subject, connector, ok := strings.Cut(key, subjectSeparator)
	if !ok {
		return errors.New("its key names no connector")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if value == nil {
		if delete(s.held[connector], subject); len(s.held[connector]) == 0 {
			delete(s.held, connector)
		}
		return nil
	}
	parsed, ok := s.parse(value)
	if !ok {
		return errUnreadable
	}
	if s.held[connector] == nil {
		s.held[connector] = make(map[string]V)
	}
	s.held[connector][subject] = parsed
	return nil
}
