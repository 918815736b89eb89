package task

import (
	"maps"
	"sync"

	"github.com/lockstep/lockstep/connect/internal/meter"
)

// The counters that sinks and sources share. Each kind, each protocol and each plugin adds its own.
const (
	CountRead           = "records_read"
	CountWritten        = "records_written"
	CountBad            = "records_bad"
	CountSkipped        = "records_skipped"
	CountLogged         = "records_logged"
	CountDeadLettered   = "records_dead_lettered"
	CountLettersRefused = "dead_letters_refused"
	CountRetries        = "retries"
	CountRemovedUnread  = "offsets_removed_unread"

	countFiltered = "records_filtered"
)

// CountBatch counts the records that went into the transforms, those that came out, and the bad ones.
func (t *Task) CountBatch(read, sent, bad int) {
	if read == 0 {
		return
	}
	t.Counters.Add(CountRead, int64(read))
	t.Counters.Add(countFiltered, int64(read-sent-bad))
	t.Meter.Add(meter.BatchRead, float64(read))
	t.Meter.Add(meter.BatchSent, float64(sent))
}

// Counters is a task's named counts. The zero value is ready, and safe for concurrent use.
type Counters struct {
	mu     sync.Mutex
	counts map[string]int64
}

// Add adds n to the named count.
func (c *Counters) Add(name string, n int64) {
	if n == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = make(map[string]int64)
	}
	c.counts[name] += n
}

// Snapshot returns the counts that are not zero.
func (c *Counters) Snapshot() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := make(map[string]int64, len(c.counts))
	maps.Copy(snapshot, c.counts)
	return snapshot
}
