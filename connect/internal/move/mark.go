package move

import (
	"strings"

	"github.com/lockstep/lockstep/connect/internal/remote"
)

// markKey is in a connector's config on the new cluster for as long as its move lasts. That is the one place which Java's API has too.
const markKey = "lockstep.move"

const copiedEnding = ", offsets copied"

// mark is what a repeated move cannot find out in any other way.
type mark struct {
	// state is the one that the connector had before it was stopped.
	state  remote.State
	copied bool
}

func (m mark) String() string {
	if m.copied {
		return string(m.state) + copiedEnding
	}
	return string(m.state)
}

func markOf(config remote.Config) (_ mark, found bool) {
	state, copied := strings.CutSuffix(config[markKey], copiedEnding)
	m := mark{remote.State(state), copied}
	return m, m.state == remote.Running || m.state == remote.Paused || m.state == remote.Stopped
}
