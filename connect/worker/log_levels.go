package worker

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"time"

	"github.com/lockstep/lockstep/connect/internal/cluster"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

const levelsFileInterval = 5 * time.Second

// levelsFile gives a node the levels in a properties file of Log4j 2, which may be missing.
type levelsFile struct {
	path string
	node *cluster.Node
	// applied is kept so that a level from the REST API lasts until the file changes.
	applied map[string]string
	fault   string
}

func (f *levelsFile) apply() {
	log4j, err := settings.FromFile(f.path)
	if err == nil && !maps.Equal(log4j, f.applied) {
		f.applied, err = log4j, f.node.Levels.Configure(log4j)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && err.Error() != f.fault {
		f.fault = err.Error()
		f.node.Log.Warn("passed over log levels", "file", f.path, "reason", err)
	}
}

func (f *levelsFile) follow(ctx context.Context) error {
	for tick := time.Tick(levelsFileInterval); ; {
		select {
		case <-tick:
			f.apply()
		case <-ctx.Done():
			return nil
		}
	}
}
