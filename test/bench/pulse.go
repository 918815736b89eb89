package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	pulsePartitions = 12
	pulseInterval   = 20 * time.Millisecond
	// longestPause outlasts a consumer's session.
	longestPause = 2 * time.Minute
)

// A pulse gives each partition a record at short intervals, which is its number, and sees when those reach a file.
type pulse struct {
	stop func() error

	mu   sync.Mutex
	seen map[int32]time.Time
	gaps map[int32]time.Duration
}

func startPulse(ctx context.Context, kafka *testbed.Kafka, topic, path string) (*pulse, error) {
	producer, err := kafka.Client(kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		producer.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &pulse{seen: make(map[int32]time.Time), gaps: make(map[int32]time.Duration)}
	var running sync.WaitGroup
	var failure error
	running.Go(func() { failure = p.follow(ctx, bufio.NewReader(file)) })
	running.Go(func() {
		for tick := time.Tick(pulseInterval); ctx.Err() == nil; <-tick {
			for partition := range int32(pulsePartitions) {
				producer.Produce(ctx, &kgo.Record{Partition: partition, Value: fmt.Append(nil, partition)}, nil)
			}
		}
	})
	p.stop = func() error {
		cancel()
		running.Wait()
		producer.Close()
		return errors.Join(failure, file.Close())
	}
	return p, nil
}

func (p *pulse) follow(ctx context.Context, file *bufio.Reader) error {
	for line := ""; ctx.Err() == nil; {
		more, err := file.ReadString('\n')
		if line += more; errors.Is(err, io.EOF) {
			time.Sleep(2 * time.Millisecond)
			continue
		}
		number, unreadable := strconv.ParseInt(strings.TrimSpace(line), 10, 32)
		if err := errors.Join(err, unreadable); err != nil {
			return err
		}
		p.note(int32(number), time.Now())
		line = ""
	}
	return nil
}

func (p *pulse) note(partition int32, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, seen := p.seen[partition]; seen {
		p.gaps[partition] = max(p.gaps[partition], now.Sub(last))
	}
	p.seen[partition] = now
}

// gapsDuring returns each partition's longest time without a record, from an event until [calmTime] after it, when all have one again.
func (p *pulse) gapsDuring(ctx context.Context, event func() error) (gaps map[int32]time.Duration, _ error) {
	p.mu.Lock()
	clear(p.gaps)
	p.mu.Unlock()
	if err := event(); err != nil {
		return nil, err
	}
	end := time.Now().Add(calmTime)
	ctx, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	err := testbed.WaitFor(ctx, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		for partition := range int32(pulsePartitions) {
			if p.seen[partition].Before(end) {
				return fmt.Errorf("partition %d has not been written since %v", partition, p.seen[partition])
			}
		}
		gaps = maps.Clone(p.gaps)
		return nil
	})
	return gaps, err
}
