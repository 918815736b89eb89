// Package store keeps the worker's state in Kafka Connect's three internal
// topics, in the formats of the Java worker. Each store follows its topic and
// answers from memory.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Topics says how to create the internal topics that are missing.
type Topics struct {
	Config, Offsets, Status kafka.TopicSpec
	// History names the topic of the sinks' history, which is made like that of the offsets.
	History string
}

// Store is the stores of one cluster.
type Store struct {
	ClusterID string
	Configs   *Configs
	Offsets   *Offsets
	Statuses  *Statuses
	History   *History
}

func newStore() *Store {
	return &Store{
		Configs: &Configs{state: newConfigState()},
		Offsets: newOffsets(),
		History: newHistory(),
		Statuses: &Statuses{
			known: make(map[Unit]Status), topics: newSubjects(topicStatusPrefix, parseTopicUse), notices: newSubjects(noticePrefix, parseNotice),
			queued: make(map[string]kafka.Record), wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		},
	}
}

// Open creates or checks the topics. The stores are empty until [Store.Run].
func Open(ctx context.Context, client *kafka.Client, topics Topics, log *slog.Logger) (*Store, error) {
	s := newStore()
	producer := kafka.NewProducer(client, journalProducer)
	configs, offsets, statuses := &topic{producer: producer}, &topic{producer: producer}, &topic{producer: producer}
	configs.content, offsets.content, statuses.content = configContent, offsetContent, statusContent

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return configs.open(ctx, client, topics.Config, s.Configs.apply, log) })
	group.Go(func() error { return offsets.open(ctx, client, topics.Offsets, s.Offsets.apply, log) })
	group.Go(func() error { return statuses.open(ctx, client, topics.Status, s.Statuses.apply, log) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if n := len(configs.described.Partitions); n != 1 {
		return nil, fmt.Errorf("the config topic %s has %d partitions; it must have one, since its order matters", topics.Config.Name, n)
	}
	s.Configs.journal, s.Offsets.journal, s.Statuses.journal, s.Statuses.log = configs, offsets, statuses, log
	s.Offsets.reopen = func(ctx context.Context) (journal, error) {
		t := &topic{producer: kafka.NewProducer(client, journalProducer)}
		return t, t.prepare(ctx, client, topics.Offsets)
	}
	configs.reader.Passed = s.Configs.pass
	s.History.open = historyFinder{client, producer, topics, s.History.apply, log}.open
	s.ClusterID = configs.described.ClusterID
	return s, nil
}

// Run follows the topics and writes statuses, until ctx ends or a topic is lost. After
// [kafka.ErrTruncated] the stores hold what Kafka does not, and have to be opened anew.
func (s *Store) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range []journal{s.Configs.journal, s.Offsets.journal, s.Statuses.journal} {
		group.Go(func() error { return j.follow(ctx) })
	}
	group.Go(func() error { return s.History.follow(ctx) })
	group.Go(func() error { return s.Statuses.writeQueued(ctx) })
	return group.Wait()
}

// CatchUp returns once the configs and statuses written so far are in memory.
func (s *Store) CatchUp(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.Configs.CatchUp(ctx) })
	group.Go(func() error { return s.Statuses.journal.catchUp(ctx) })
	return group.Wait()
}

// journal is where a store's records are kept. It passes each to the store, one at a time.
type journal interface {
	write(ctx context.Context, records ...kafka.Record) error
	// catchUp returns once the store has all that was written before the call.
	catchUp(ctx context.Context) error
	follow(ctx context.Context) error
}

// errUnreadable stands in for a parser's error, which might quote a secret.
var errUnreadable = errors.New("its value does not have the expected form")

// cutTask splits "N-i". The name may hold dashes of its own.
func cutTask(text string) (connector string, task int, err error) {
	dash := strings.LastIndexByte(text, '-')
	n, err := strconv.ParseUint(text[dash+1:], 10, 31)
	if dash < 0 || err != nil {
		return "", 0, errors.New("its key does not end in a task number")
	}
	return text[:dash], int(n), nil
}
