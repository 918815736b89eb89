package transform

import (
	"context"
	"log/slog"

	"github.com/lockstep/lockstep/connect"
)

// warnings lets a transform say what it has passed over, without a line for each of a million records.
type warnings struct {
	log    *slog.Logger
	counts map[string]int64
}

func (w *warnings) SetLogger(log *slog.Logger) { w.log = log }

// report logs the first record of a kind, the tenth, the hundredth and so on.
func (w *warnings) report(ctx context.Context, level slog.Level, message string, record *connect.Record) {
	if w.counts == nil {
		w.counts = make(map[string]int64)
	}
	w.counts[message]++
	n := w.counts[message]
	for n%10 == 0 {
		n /= 10
	}
	if n == 1 && w.log != nil {
		w.log.Log(ctx, level, message, "record", record.Origin.String(), "so_far", w.counts[message])
	}
}
