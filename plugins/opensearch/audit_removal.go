package opensearch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.RowRemover = (*auditor)(nil)

// handleOf returns that of one of a record's stamped copies. Handles sort as a sweep ranks
// copies, so both keep the same. One whose ID is in two indexes has none: it is being moved or cloned.
func handleOf(c storedCopy, all []storedCopy) string {
	if slices.ContainsFunc(all, func(other storedCopy) bool { return other.ID == c.ID && other.Index != c.Index }) || strings.Contains(c.ID, "\x00") {
		return ""
	}
	return fmt.Sprintf("%020d\x00%s\x00%s\x00%s", c.batch(), c.ID, c.Index, c.Routing)
}

func (a *auditor) RemoveRows(ctx context.Context, handles []string) error {
	for some := range slices.Chunk(handles, a.task.config.batchSize) {
		copies := make([]extraCopy, len(some))
		for i, handle := range some {
			parts := strings.SplitN(handle, "\x00", 4)
			copies[i].ID, copies[i].Index, copies[i].Routing = parts[1], parts[2], parts[3]
		}
		if err := a.task.client.delete(ctx, copies); err != nil {
			return err
		}
	}
	return nil
}
