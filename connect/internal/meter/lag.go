package meter

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// endsLast is how long a partition's end offset is believed. An idle task's fetches renew it sooner.
const endsLast = 2 * time.Second

// EndFinder asks Kafka where partitions end.
type EndFinder func(context.Context, ...*connect.TopicPartition) (kafka.Offsets, error)

// Lag knows how far a sink task is behind. Fetch replies say for free where partitions end.
// But a task that is stalled or paused has stopped fetching, just when its lag matters most.
type Lag struct {
	mu         sync.Mutex
	partitions map[*connect.TopicPartition]*position
	findEnds   EndFinder
	// reported is that of a task whose consumer is in the Java host.
	reported map[kafka.PartitionName]int64
}

type position struct {
	stored, end int64
	endSeen     time.Time
}

// Assign replaces the partitions, which are stored up to the given offsets.
func (l *Lag) Assign(stored kafka.Offsets, findEnds EndFinder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partitions, l.findEnds = make(map[*connect.TopicPartition]*position, len(stored)), findEnds
	for p, offset := range stored {
		l.partitions[p] = &position{stored: offset}
	}
}

// Report gives the lag of a task that measures it itself.
func (l *Lag) Report(lags map[kafka.PartitionName]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reported = lags
}

// Stored notes that the destination shows all records before these offsets.
func (l *Lag) Stored(offsets kafka.Offsets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p, offset := range offsets {
		if at := l.partitions[p]; at != nil {
			at.stored = max(at.stored, offset)
		}
	}
}

// SawEnd notes where a partition ends.
func (l *Lag) SawEnd(p *connect.TopicPartition, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := l.partitions[p]; at != nil {
		at.end, at.endSeen = end, time.Now()
	}
}

// Measure returns each partition's lag. If Kafka does not answer before ctx ends, it goes by what it last saw.
func (l *Lag) Measure(ctx context.Context) map[kafka.PartitionName]int64 {
	l.mu.Lock()
	findEnds := l.findEnds
	stale := slices.DeleteFunc(slices.Collect(maps.Keys(l.partitions)), func(p *connect.TopicPartition) bool {
		return time.Since(l.partitions[p].endSeen) < endsLast
	})
	l.mu.Unlock()
	if len(stale) > 0 && ctx.Err() == nil {
		ends, _ := findEnds(ctx, stale...)
		for p, end := range ends {
			l.SawEnd(p, end)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	lags := make(map[kafka.PartitionName]int64, len(l.partitions))
	maps.Copy(lags, l.reported)
	for p, at := range l.partitions {
		lags[kafka.NameOf(p)] = max(at.end-at.stored, 0)
	}
	return lags
}
