package terminal

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	barCells       = 30
	barColumns     = 79
	redrawInterval = 100 * time.Millisecond
	logInterval    = 10 * time.Second
)

// Progress shows how far a step of long work has come. The zero value shows nothing.
type Progress struct {
	// Terminal gets a bar on one line. Without one, Log gets a line for every ten seconds that a step takes.
	Terminal, Log io.Writer

	step string
	// total is only an estimate, or zero.
	total        int64
	drawn, noted time.Time
}

// Begin starts a step, whose total may be zero if it is not known.
func (p *Progress) Begin(step string, total int64) {
	p.step, p.total, p.drawn, p.noted = Printable(step), total, time.Time{}, time.Now()
	p.Show(0)
}

// Show may be called as often as there is news.
func (p *Progress) Show(done int64) {
	done = max(done, 0) // Work may fall behind where it began.
	switch {
	case p.Terminal != nil && time.Since(p.drawn) >= redrawInterval:
		p.drawn = time.Now()
		p.draw(p.bar(done))
	case p.Terminal == nil && p.Log != nil && time.Since(p.noted) >= logInterval:
		p.noted = time.Now()
		if p.total > 0 {
			_, _ = fmt.Fprintf(p.Log, "%s: %d of %d\n", p.step, done, p.total)
		} else {
			_, _ = fmt.Fprintln(p.Log, p.step)
		}
	}
}

func (p *Progress) bar(done int64) string {
	if p.total <= 0 {
		return p.step
	}
	share := float64(min(done, p.total)) / float64(p.total)
	return fmt.Sprintf("%-24s [%-*s] %3d%% %d", p.step, barCells, strings.Repeat("=", int(share*barCells)), int(share*100), done)
}

// Erase takes the bar away.
func (p *Progress) Erase() {
	if !p.drawn.IsZero() {
		p.drawn = time.Time{}
		p.draw("")
	}
}

// draw leaves the cursor at the start of the line, so that a log line covers the bar.
func (p *Progress) draw(line string) {
	_, _ = fmt.Fprintf(p.Terminal, "%-*.*s\r", barColumns, barColumns, line)
}
