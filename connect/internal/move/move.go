// Package move takes a connector and its offsets from one running cluster to another. Either may be Java's.
//
// The connector never runs on both, and a move that is cut short can be repeated:
//
//  1. Create it on the new cluster, stopped, with a mark in its config that says which state it is to end in.
//  2. Stop it on the old cluster, and wait for its last commits.
//  3. Copy its history and its offsets, and note in the mark that this is done.
//  4. Delete it from the old cluster.
//  5. Put it in its state, and take the mark away.
package move

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/remote"
)

// Stage is how far a move has come.
type Stage string

// The stages, in their order.
const (
	NotBegun Stage = "not_begun"
	// Begun connectors are on both clusters.
	Begun Stage = "begun"
	// Taken connectors are only on the new cluster, and have yet to get their state.
	Taken Stage = "taken"
	Done  Stage = "done"
)

// Move is a plan, and once it has run its outcome.
type Move struct {
	Name  string `json:"name"`
	From  string `json:"from"`
	To    string `json:"to"`
	Stage Stage  `json:"stage"`
	// State is the one that the connector ends in. It is empty if there was nothing to do.
	State remote.State `json:"state,omitempty"`
	// Offsets counts the partitions that have one.
	Offsets int `json:"offsets"`
	// Differences lead from the old cluster's config to the new one's.
	Differences []catalog.Difference `json:"differences"`
	Notes       []string             `json:"notes"`

	from, to *remote.Cluster
	kind     catalog.Kind
	// config has no mark.
	config remote.Config
}

// NewCluster returns the one that the connector moves to.
func (m *Move) NewCluster() *remote.Cluster { return m.to }

// Run makes the move, and tells begin of each step. Patience is how long the connector may take to stop.
func (m *Move) Run(ctx context.Context, patience time.Duration, begin func(step string)) error {
	if m.Stage == NotBegun || m.Stage == Begun {
		begin("Creating it on " + m.To)
		if err := m.create(ctx); err != nil {
			return err
		}
		m.Stage = Begun
		if err := m.checkGroupIsShared(ctx); err != nil {
			return err
		}
		if err := m.take(ctx, patience, begin); err != nil {
			return fmt.Errorf("%w\nThe connector may now be stopped on both clusters. Repeat the move to finish it, "+
				"or delete the connector at %s and resume it at %s", err, m.To, m.From)
		}
		m.Stage = Taken
	}
	if m.Stage == Taken {
		begin("Starting it on " + m.To)
		if err := m.finish(ctx); err != nil {
			return fmt.Errorf("%w\nThe connector and its offsets are at %s. Repeat the move to finish it", err, m.To)
		}
		m.Stage = Done
	}
	return nil
}

// create replaces what an earlier attempt has left, since the config may have changed.
func (m *Move) create(ctx context.Context) error {
	if m.Stage == Begun {
		return m.to.Replace(ctx, m.marked(false))
	}
	return m.to.Create(ctx, m.marked(false), remote.Stopped)
}

func (m *Move) take(ctx context.Context, patience time.Duration, begin func(step string)) error {
	begin("Stopping it on " + m.From)
	if err := m.from.SetState(ctx, m.Name, remote.Stopped); err != nil {
		return err
	}
	if _, err := m.from.Await(ctx, []string{m.Name}, remote.Stopped, patience, func(int64) {}); err != nil {
		return err
	}

	begin("Copying its offsets")
	if err := m.copyHistory(ctx); err != nil {
		return err
	}
	if err := m.copyOffsets(ctx); err != nil {
		return err
	}
	if err := m.to.Replace(ctx, m.marked(true)); err != nil {
		return err
	}

	// Had someone resumed it meanwhile, the offsets would be out of date.
	if now, err := m.from.Connector(ctx, m.Name); err != nil {
		return err
	} else if now.State != remote.Stopped {
		return fmt.Errorf("%s is %s again at %s", m.Name, now.State, m.From)
	}
	return m.from.Do(ctx, http.MethodDelete, remote.Path(m.Name, ""), nil, nil)
}

func (m *Move) finish(ctx context.Context) error {
	if err := m.to.SetState(ctx, m.Name, m.State); err != nil {
		return err
	}
	return m.to.Replace(ctx, m.config)
}

func (m *Move) marked(copied bool) remote.Config {
	config := maps.Clone(m.config)
	config[markKey] = mark{m.State, copied}.String()
	return config
}
