//go:build e2e

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/test/chaos/internal/audit"
)

// A matrix adds up the rounds of a run.
type matrix struct {
	began     time.Time
	firstSeed uint64

	mu sync.Mutex
	// protocols has the sinks' group protocol in each round.
	protocols         []string
	judged, failed    int
	compacted, broken int
	injected          map[kind]int
	tallies           map[*mode]*tally
}

type tally struct {
	// struck counts the faults that met records in flight.
	struck                                                   map[kind]int
	records, vanished, stops, swept, missing, doubled, stale int
}

func newMatrix(firstSeed uint64) *matrix {
	m := &matrix{began: time.Now(), firstSeed: firstSeed, injected: map[kind]int{}, tallies: map[*mode]*tally{}}
	for i := range modes {
		m.tallies[&modes[i]] = &tally{struck: map[kind]int{}}
	}
	return m
}

func (m *matrix) addFault(k kind, struck []*pipeline) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.injected[k]++
	for _, p := range struck {
		m.tallies[p.mode].struck[k]++
	}
}

func (m *matrix) addAudit(p *pipeline, history []audit.Record, damage audit.Damage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tallies[p.mode]
	for range p.swept.Range {
		t.swept++
	}
	t.records += len(history)
	for _, record := range history {
		if record.Vanished {
			t.vanished++
		}
	}
	t.missing += len(damage.Missing)
	t.doubled += len(damage.Doubled)
	t.stale += len(damage.Stale)
}

func (m *matrix) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *matrix) beginRound(protocol string) {
	m.update(func() { m.protocols = append(m.protocols, protocol) })
}

func (m *matrix) endRound(failed bool) {
	if failed {
		m.update(func() { m.failed++ })
	}
}

func (m *matrix) addStop(p *pipeline) { m.update(func() { m.tallies[p.mode].stops++ }) }

func (m *matrix) addReview(past *review) {
	m.update(func() {
		m.judged++
		m.compacted += past.compacted
		m.broken += len(past.broken)
	})
}

func (m *matrix) total() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return sum(m.injected)
}

func sum(counts map[kind]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// String returns Markdown.
func (m *matrix) String() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var text strings.Builder
	fmt.Fprintf(&text, "\nFaults: %d. Rounds from seed %d: %d played, %d judged, %d failed. Kafka %s. Group protocols: %s. Time: %v.\n",
		sum(m.injected), m.firstSeed, len(m.protocols), m.judged, m.failed, *kafkaVersion, strings.Join(m.protocols, ", "), time.Since(m.began).Round(time.Second))
	fmt.Fprintf(&text, "Records that compaction removed: %d. Records on which Kafka broke its word: %d.\n\n",
		m.compacted, m.broken)

	kinds := slices.Concat(lanes...)
	row := func(title string, perKind func(kind) any, rest ...any) {
		fmt.Fprintf(&text, "| %s |", title)
		for _, k := range kinds {
			fmt.Fprintf(&text, " %v |", perKind(k))
		}
		for _, cell := range rest {
			fmt.Fprintf(&text, " %v |", cell)
		}
		text.WriteByte('\n')
	}
	totals := []any{"All", "Records", "Vanished", "Stops", "Swept", "Missing", "Doubled", "Stale"}
	row("Mode", func(k kind) any { return k }, totals...)
	fmt.Fprintf(&text, "|---|%s\n", strings.Repeat("---:|", len(kinds)+len(totals)))
	row("**Injected**", func(k kind) any { return m.injected[k] }, sum(m.injected), "", "", "", "", "", "", "")
	for i := range modes {
		title, t := modes[i].title, m.tallies[&modes[i]]
		if modes[i].flaw != exact {
			title = "*Control:* " + title
		}
		row(title, func(k kind) any { return t.struck[k] }, sum(t.struck), t.records, t.vanished, t.stops, t.swept, t.missing, t.doubled, t.stale)
	}
	return text.String() + "\n"
}
