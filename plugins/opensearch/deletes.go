package opensearch

import (
	"context"
	"fmt"
	"net/http"

	"github.com/lockstep/lockstep/connect"
)

// deleteMemory replaces the server's 60 seconds, which one stalled node can outlast. Each delete costs the server heap for that long.
const deleteMemory = "10m"

type deleteSettings struct {
	Memory string `json:"index.gc_deletes"`
}

// prolongDeletes comes before a bulk, for each index in which it has deletes with versions.
func (t *task) prolongDeletes(ctx context.Context, b *bulk) error {
	for _, it := range b.items {
		if !it.deletes || it.target.versions == versionNone {
			continue
		}
		if err := t.prolongDeletesIn(ctx, it.target); err != nil {
			return err
		}
	}
	return nil
}

// prolongDeletesIn has an index remember deletes for longer, unless its owner has chosen a time.
// Once a delete's version is forgotten, an older write that was given up on can bring its document back.
func (t *task) prolongDeletesIn(ctx context.Context, to *target) error {
	if to.prolonged.Load() {
		return nil
	}
	err := t.client.call(ctx, http.MethodPut, "/"+to.index+"/_settings?preserve_existing=true", deleteSettings{deleteMemory}, nil)
	if answered(err, (*serverError).indexIsMissing) {
		to.forgetIndex()
	}
	if connect.IsPassing(err) {
		return harmless(fmt.Errorf("set index.gc_deletes of %s: %w", to.index, err))
	}
	if to.prolonged.Store(true); err != nil {
		t.env.Log.Warn("cannot raise index.gc_deletes; a write that is applied later than that can undo a delete",
			"index", to.index, "wanted", deleteMemory, "error", err)
	}
	return nil
}
