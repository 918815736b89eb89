package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	partitions = 4
	tasks      = 2
)

// A result is one contender's figures, one set per round.
type result struct {
	contender contenderName
	rounds    []figures
}

// race sends one input through each contender in turn.
func (p pipeline) race(ctx context.Context, bed *testbed.Bed, contenders []contender, rounds int) (_ []result, err error) {
	kafka, err := bed.Kafka(ctx)
	if err != nil {
		return nil, err
	}
	input, remove, err := p.prepare(ctx, bed)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()

	// Interleaving spreads any drift of the machine over all contenders.
	results := make([]result, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			var measured figures
			switch h := (heat{bed, c.name, input, p.records}); c.name {
			case fetchLoop:
				measured, err = measureFetchLoop(ctx, kafka, input, p.records)
			case bento:
				measured, err = p.measureBento(ctx, h, c.binary)
			default:
				err = p.attend(ctx, h, c, func(m meter) (err error) {
					measured, err = m.measure(ctx, p.records)
					return err
				})
			}
			if err != nil {
				return nil, fmt.Errorf("%s in %s: %w", c.name, p.name, err)
			}
			log.Printf("Round %d, %s in %s: %v", round+1, c.name, p.name, measured)
			results[i] = result{c.name, append(results[i].rounds, measured)}
		}
	}
	return results, nil
}

// prepare returns the names of the topics that have the records, or for a source that of a file.
func (p pipeline) prepare(ctx context.Context, bed *testbed.Bed) (input string, remove func() error, err error) {
	log.Printf("Producing %s records", grouped(float64(p.records)))
	if p.input == nil {
		input, err = writeLines(bed, p.records)
		return input, func() error { return os.Remove(input) }, err
	}
	kafka, err := bed.Kafka(ctx)
	if err != nil {
		return "", nil, err
	}
	var topics []string
	remove = func() error { return kafka.DeleteTopics(context.WithoutCancel(ctx), topics...) }
	for count := cmp.Or(p.topics, 1); len(topics) < count; {
		topic := testbed.UniqueName("bench")
		if err = kafka.CreateTopic(ctx, topic, int32(cmp.Or(p.partitions, partitions)), nil); err == nil {
			topics = append(topics, topic)
			err = kafka.Produce(ctx, topic, p.input((p.records+len(topics)-1)/count), p.produce...)
		}
		if err != nil {
			return "", nil, errors.Join(err, remove())
		}
	}
	return strings.Join(topics, ","), remove, nil
}

// attend starts a new worker, in a new cluster, with the pipeline's connector, and calls watch.
func (p pipeline) attend(ctx context.Context, h heat, c contender, watch func(meter) error) (err error) {
	kafka, err := h.bed.Kafka(ctx)
	if err != nil {
		return err
	}
	sink, err := p.open(ctx, h)
	if err != nil {
		return err
	}
	cleanupCtx := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, sink.close(cleanupCtx)) }()
	connector := testbed.Connector{Name: testbed.UniqueName("bench"), Config: sink.connector()}
	config := testbed.WorkerProperties(kafka).With(p.worker)
	if p.input == nil {
		config["file.allowed.paths"] = h.bed.Dir()
	} else {
		connector.Config["topics"], connector.Config["tasks.max"] = h.input, strconv.Itoa(tasks)
	}
	connector.Config = connector.Config.With(c.connector)

	// Workers find their internal topics, as on every start but a cluster's first,
	// so that the time to ready is theirs and not the broker's.
	internalTopics := testbed.InternalTopics(config)
	defer func() { err = errors.Join(err, kafka.DeleteTopics(cleanupCtx, internalTopics...)) }()
	for _, internal := range internalTopics {
		if err := kafka.CreateTopic(ctx, internal, 1, testbed.Properties{"cleanup.policy": "compact"}); err != nil {
			return err
		}
	}
	worker, err := c.start(ctx, h.bed, config)
	if err != nil {
		return err
	}
	defer worker.Kill()
	if err := worker.CreateConnector(ctx, connector); err != nil {
		return err
	}
	if err := watch(meter{worker, connector.Name, sink, c.profiles}); err != nil {
		return fmt.Errorf("%w\n%s", err, worker.LogTail())
	}
	return nil
}
