package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/sink/checkpoint"
)

func (o *owner) KeepManifest(ctx context.Context, m *checkpoint.Manifest) error {
	return o.History.KeepManifest(ctx, o.groupID(), m)
}

// collectManifests deletes those that are garbage. What it fails to delete is left to the next call, by any task.
func (o *owner) collectManifests(ctx context.Context) {
	if err := o.dropGarbage(ctx); err != nil && ctx.Err() == nil {
		o.Log.Warn("unused manifests stay in the sinks' history for now", "error", err)
	}
}

func (o *owner) dropGarbage(ctx context.Context) error {
	stored, err := o.consumer.Committed(ctx)
	if err != nil {
		return err
	}
	book, err := o.History.Read(ctx, o.groupID())
	if err != nil {
		return err
	}
	garbage := checkpoint.Garbage(book.Manifests(), o.partitions, book.Checkpoints(stored))
	if len(garbage) == 0 {
		return nil
	}
	if err := o.assignment.Confirm(ctx); err != nil {
		return err
	}
	return book.DropManifests(ctx, garbage)
}

// readWhole calls a function that reads a group's positions and then its history. Another task may move
// on and delete a manifest between the two, so one counts as lost only if a second reading misses it too.
func readWhole(group string, read func() error) error {
	missed := make(map[string]bool)
	for {
		err := read()
		if !errors.Is(err, checkpoint.ErrNoManifest) {
			return err
		}
		// The text names the partition and the manifest.
		if missed[err.Error()] {
			return connect.Lasting(fmt.Errorf("%w. Without it nobody can say which of a stage's records are published. If the connector "+
				"has moved to another cluster or offsets file, run it once more where it was. Otherwise check the destination, "+
				"stop the connector, and set the offsets of group %s with kafka-consumer-groups.sh, which drops the checkpoints", err, group))
		}
		missed[err.Error()] = true
	}
}
