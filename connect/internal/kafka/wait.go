package kafka

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/connect/internal/retry"
)

// awaitMoment returns once a moment has passed, which may move on meanwhile.
func awaitMoment(ctx context.Context, moment func() time.Time) error {
	for {
		left := time.Until(moment())
		if left <= 0 {
			return nil
		}
		if err := retry.Sleep(ctx, left); err != nil {
			return err
		}
	}
}
