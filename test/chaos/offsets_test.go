//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lockstep/lockstep/internal/testbed"
)

// whileStopped stops a third of the candidates, calls do for each once its tasks have left their group, and resumes it.
func (r *round) whileStopped(ctx context.Context, f fault, candidates []*pipeline, do func(*pipeline, *rand.Rand) error) error {
	f.dice.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	chosen, seed := candidates[:len(candidates)/3], f.dice.Uint64()
	busy := r.busyAmong(ctx, chosen)
	err := together(chosen, func(p *pipeline) error {
		err := r.ask(ctx, http.MethodPut, p, "/stop", nil)
		if err == nil {
			err = await(ctx, func(ctx context.Context) error { return r.deserted(ctx, p) })
		}
		if err == nil {
			err = do(p, rand.New(rand.NewPCG(seed, uint64(slices.Index(chosen, p)))))
		}
		if err = errors.Join(err, r.ask(ctx, http.MethodPut, p, "/resume", nil)); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		return nil
	})
	if err == nil {
		r.note(f.kind, busy, "%v", groupsOf(chosen))
	}
	return err
}

func (r *round) deserted(ctx context.Context, p *pipeline) error {
	status, err := r.anyWorker().Status(ctx, p.connector.Name)
	if err != nil || status.Connector.State != "STOPPED" {
		return errors.Join(err, fmt.Errorf("it is not stopped: %+v", status))
	}
	groups, err := testbed.GroupMembers(ctx, r.kafka.admin, p.connector.Group())
	if members := groups[p.connector.Group()]; len(members) > 0 {
		return fmt.Errorf("its group has %d members", len(members))
	}
	return err
}

// expireOffsets does what Kafka does to a group that has been empty for offsets.retention.minutes.
func (r *round) expireOffsets(ctx context.Context, f fault) error {
	return r.whileStopped(ctx, f, r.where((*pipeline).isExactSink), func(p *pipeline, _ *rand.Rand) error {
		return await(ctx, func(ctx context.Context) error {
			reply, err := r.kafka.admin.DeleteGroup(ctx, p.connector.Group())
			if err = errors.Join(err, reply.Err); !errors.Is(err, kerr.GroupIDNotFound) {
				return err
			}
			return nil
		})
	})
}

// rewind leaves out the sinks that append, since it asks them for the same rows again.
func (r *round) rewind(ctx context.Context, f fault) error {
	candidates := r.where(func(p *pipeline) bool { return p.isExactSink() && !p.appends })
	return r.whileStopped(ctx, f, candidates, func(p *pipeline, dice *rand.Rand) error {
		back, whole := 1+dice.Int64N(200), []role{lasting, frail, remade}[dice.IntN(3)]
		r.repositioning.Lock()
		defer r.repositioning.Unlock()
		var targets positions
		return await(ctx, func(ctx context.Context) (err error) {
			if targets == nil { // A second attempt asks for the same.
				if targets, err = r.rewound(ctx, p, back, whole); err != nil {
					return err
				}
			}
			var offsets []map[string]map[string]any
			for at, offset := range targets {
				offsets = append(offsets, map[string]map[string]any{
					"partition": {"kafka_topic": at.topic, "kafka_partition": at.partition}, "offset": {"kafka_offset": offset},
				})
			}
			return r.anyWorker().Do(ctx, http.MethodPatch, "/connectors/"+p.connector.Name+"/offsets", map[string]any{"offsets": offsets}, nil)
		})
	})
}

// rewound sets the lasting topic back by some records. Another goes to its start, since no other offset of it is sure to be a step back.
func (r *round) rewound(ctx context.Context, p *pipeline, back int64, whole role) (positions, error) {
	commits, err := r.kafka.admin.FetchOffsets(ctx, p.connector.Group())
	if err != nil {
		return nil, err
	}
	steady, other := r.feed.of(p.input, lasting), r.feed.of(p.input, whole)
	targets := positionsOf(commits)
	maps.DeleteFunc(targets, func(at place, _ int64) bool { return at.topic != steady.topic })
	for at, offset := range targets {
		targets[at] = max(offset-back, 0)
	}
	if other != steady || len(targets) == 0 {
		for partition := range other.size() {
			targets[place{other.topic, partition}] = 0
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s is being made anew", other.topic)
	}
	return targets, nil
}
