package worker

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect/internal/terminal"

	"github.com/lockstep/lockstep/connect/internal/audit"
)

func TestSinceTakesADateATimeOrAnAge(t *testing.T) {
	now := time.Date(2026, time.March, 3, 12, 0, 0, 0, time.UTC)
	for _, text := range []string{"2026-03-02", "2026-03-02T01:00:00+01:00", "36h"} {
		if got, err := terminal.ParseTime(text, now); err != nil || !got.Equal(now.Add(-36*time.Hour)) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestOnlyAnAuditWithoutFindingsFailsWithStatus2(t *testing.T) {
	other := errors.New("any other error")
	for _, c := range []struct {
		args string
		err  error
		want int
	}{
		{"audit orders", (&audit.Report{Verdict: audit.Failed}).Err(), 1},
		{"audit orders", (&audit.Report{Verdict: audit.Inconclusive}).Err(), 2},
		{"audit --no-such-flag", other, 2},
		{"--config worker.properties audit orders", other, 2},
		{"distributed audit", other, 1},
		{"nonsense", other, 1},
		{"", other, 1},
	} {
		if got := failureStatus(strings.Fields(c.args), c.err); got != c.want {
			t.Errorf("%q, ending with %q: got %d, want %d", c.args, c.err, got, c.want)
		}
	}
}

func TestAuditRefusesBadFlags(t *testing.T) {
	for flag, want := range map[string]string{
		"--since=yesterday": "neither a date", "--since=-1h": "neither a date", "--examples=-1": "--examples must be",
		"--timeout=0": "--timeout must be", "--json": "--config", "--config=absent.properties": "absent.properties",
	} {
		line := commandLine(&process{log: slog.New(slog.DiscardHandler)}, []string{"audit", flag, "orders"})
		line.SetOut(new(strings.Builder))
		if err := line.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", flag, err, want)
		}
	}
}
