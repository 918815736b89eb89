package terminal

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBarStaysOnOneLineAndLeavesItBlank(t *testing.T) {
	var terminal strings.Builder
	p := Progress{Terminal: &terminal, step: "Reading the destination", total: 10}
	p.Show(15)
	p.Erase()
	lines := strings.Split(terminal.String(), "\r")
	if len(lines) != 3 || !strings.Contains(lines[0], "=] 100% 15") || len(lines[0]) != barColumns || lines[1] != strings.Repeat(" ", barColumns) {
		t.Errorf("got %q", lines)
	}
}

func TestALogGetsALineForEveryTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := Progress{Log: &log}
		p.Begin("Writing", 25)
		for done := range int64(25) {
			p.Show(done)
			time.Sleep(time.Second)
		}
		p.Erase()
		if got, want := log.String(), "Writing: 10 of 25\nWriting: 20 of 25\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// An audit that waits for commits has more left than at first if the offsets move back.
func TestWorkThatFallsBehindItsStartHasAnEmptyBar(t *testing.T) {
	var terminal strings.Builder
	p := Progress{Terminal: &terminal, step: "Waiting for commits", total: 10}
	if p.Show(-5); !strings.Contains(terminal.String(), " ]   0% 0") {
		t.Errorf("got %q", terminal.String())
	}
}
