package transform

import (
	"fmt"
	"strings"
)

// An earlier transform may give every record a topic of its own.
const (
	maxCachedNames     = 4096
	maxCachedNameBytes = 1 << 20
)

// A topic's name may come from a field, and what the routers do with it takes a multiple of its length.
const maxTopicBytes = 4096

func checkTopicLength(topic string) error {
	if len(topic) > maxTopicBytes {
		return fmt.Errorf("the name of the record's topic has %d bytes, and the limit is %d", len(topic), maxTopicBytes)
	}
	return nil
}

// nameCache remembers what was derived from each name, such as a topic's.
type nameCache[T any] struct {
	results   map[string]T
	nameBytes int
}

func (c *nameCache[T]) get(name string, derive func(name string) T) T {
	result, ok := c.results[name]
	if !ok {
		if c.results == nil || len(c.results) >= maxCachedNames || c.nameBytes >= maxCachedNameBytes {
			c.results, c.nameBytes = make(map[string]T), 0
		}
		// The name may share the memory of a batch, which the cache outlives.
		name = strings.Clone(name)
		result = derive(name)
		c.results[name] = result
		c.nameBytes += len(name)
	}
	return result
}

// routeCache remembers what a regular expression has made of each topic. It remembers a failure too,
// or each of the topic's records would wait for the match to time out.
type routeCache[T any] struct{ attempts nameCache[attempt[T]] }

type attempt[T any] struct {
	route T
	err   error
}

func (c *routeCache[T]) get(topic string, find func(topic string) (T, error)) (route T, _ error) {
	if err := checkTopicLength(topic); err != nil {
		return route, err
	}
	a := c.attempts.get(topic, func(topic string) (a attempt[T]) {
		a.route, a.err = find(topic)
		return a
	})
	return a.route, a.err
}

func errMatching(topic string, err error) error {
	return fmt.Errorf("match the regex against topic %s: %w", topic, err)
}
