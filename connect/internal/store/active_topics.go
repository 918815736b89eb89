package store

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

type topicValue struct {
	Topic *topicUse `json:"topic"`
}

type topicUse struct {
	Name       string `json:"name"`
	Connector  string `json:"connector"`
	Task       int    `json:"task"`
	Discovered int64  `json:"discoverTimestamp"`
}

// parseTopicUse only checks the value, since the key says all that is needed.
func parseTopicUse(value []byte) (_ struct{}, ok bool) {
	var v topicValue
	return struct{}{}, json.Unmarshal(value, &v) == nil && v.Topic != nil
}

// Topics returns those that a connector has used since they were last reset, sorted.
func (s *Statuses) Topics(connector string) []string {
	return slices.Sorted(maps.Keys(s.topics.of(connector)))
}

// TopicUsers returns the connectors that have such topics.
func (s *Statuses) TopicUsers() []string { return s.topics.connectors() }

// UseTopic notes that a task reads or writes a topic. It is cheap if that is known.
func (s *Statuses) UseTopic(task Unit, topic string) {
	if !s.topics.has(task.Connector, topic) && kafka.CheckTopicName(topic) == nil {
		use := &topicUse{topic, task.Connector, task.Task, time.Now().UnixMilli()}
		s.queue(jsonRecord(s.topics.key(task.Connector, topic), topicValue{use}))
	}
}

// ResetTopics queues the removal of a connector's topics.
func (s *Statuses) ResetTopics(connector string) {
	for topic := range s.topics.of(connector) {
		s.queue(s.topics.tombstone(connector, topic))
	}
}
