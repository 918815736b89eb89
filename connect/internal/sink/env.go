package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/history"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/pipeline"
)

// routesTimeout ends a question about a topic that was deleted meanwhile.
const routesTimeout = 30 * time.Second

func (s *sink) env() connect.SinkEnv {
	d := s.Definition
	env := connect.SinkEnv{
		TaskEnv:            s.Env(),
		HasDeadLetterQueue: d.Errors.DeadLetterTopic != "",
		SingleTopic:        len(d.Subscription.Topics) == 1,
		Routes:             s.routes,
		Group:              s.groupID(),
		EndOffset: func(ctx context.Context, p *connect.TopicPartition) (int64, error) {
			ends, err := s.EndOffsets(ctx, p)
			return ends[p], connect.Retriable(err)
		},
		DecidedTokens: func(ctx context.Context) ([]connect.Token, error) {
			// A token counts even in a position that only the history has, and that this config would not restore.
			state, err := readState(ctx, s.client, s.consumer.Member, s.History, d, (*history.Book).Restore)
			if err != nil {
				return nil, connect.Retriable(err)
			}
			return state.Tokens(), nil
		},
	}
	if len(d.Transforms) == 0 {
		env.Topics = slices.Clone(d.Subscription.Topics)
	}
	return env
}

// routes is [connect.SinkEnv.Routes].
func (s *sink) routes(ctx context.Context) ([]connect.Route, error) {
	chain, err := pipeline.NewChain(s.Task)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, routesTimeout)
	defer cancel()
	subscription, err := s.subscription(ctx)
	if err != nil {
		return nil, connect.Retriable(err)
	}
	held, err := s.client.Held(ctx, subscription, kafka.ReadUncommitted)
	if err != nil {
		return nil, connect.Retriable(fmt.Errorf("list the connector's topics: %w", err))
	}
	var routes []connect.Route
	now := time.Now()
	for _, r := range held {
		if r.Partition == 0 {
			renamed, err := chain.Rename(ctx, r.TopicPartition, now)
			if err != nil {
				return nil, connect.Retriable(fmt.Errorf("find what the transforms make of topic %s: %w", r.Topic, err))
			}
			routes = append(routes, connect.Route{Topic: r.Topic, Renamed: renamed})
		}
		route := &routes[len(routes)-1]
		route.Partitions = append(route.Partitions, r.TopicPartition)
	}
	return routes, nil
}
