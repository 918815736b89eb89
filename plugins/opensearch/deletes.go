package opensearch

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/connect"
)

// deleteMemory replaces the server's 60 seconds, which one stalled node can outlast. Each delete costs the server heap for that long.
const deleteMemory = "10m"

// prolongEvery bounds how long an index goes without the setting if a bulk or a rollover has made it unnoticed.
const prolongEvery = time.Minute

type deleteSettings struct {
	Memory string `json:"index.gc_deletes"`
}

// prolongDeletes comes before a bulk, for each index in which it has deletes with versions.
func (t *task) prolongDeletes(ctx context.Context, b *bulk) error {
	var last *target
	for _, it := range b.items {
		if !it.deletes || it.target == last || it.target.versions == versionNone {
			continue
		}
		last = it.target
		if err := t.prolongDeletesIn(ctx, it.target); err != nil {
			return err
		}
	}
	return nil
}

// prolongDeletesIn has an index remember deletes for longer, unless its owner has chosen a time.
// Once a delete's version is forgotten, an older write that was given up on can bring its document back.
func (t *task) prolongDeletesIn(ctx context.Context, to *target) error {
	if last := to.prolonged.Load(); last != nil && time.Since(*last) < prolongEvery {
		return nil
	}
	err := t.client.call(ctx, http.MethodPut, "/"+to.index+"/_settings?preserve_existing=true", deleteSettings{deleteMemory}, nil)
	if answered(err, (*serverError).indexIsMissing) {
		to.forgetIndex()
	}
	if connect.IsPassing(err) {
		return harmless(fmt.Errorf("set index.gc_deletes of %s: %w", to.index, err))
	}
	if to.prolonged.Store(new(time.Now())); err != nil && !to.forgetful.Swap(true) {
		t.env.Log.Warn("cannot raise index.gc_deletes; a write that is applied later than that can undo a delete",
			"index", to.index, "wanted", deleteMemory, "error", err)
	}
	return nil
}
