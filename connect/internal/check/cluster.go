package check

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/connect/internal/remote"
)

const clusterTimeout = 30 * time.Second

// ClusterConnectors returns those of a running cluster, by name. Only GET is sent to it.
func ClusterConnectors(ctx context.Context, cluster *remote.Client) ([]Connector, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	configs, err := cluster.Configs(ctx)
	if err != nil {
		return nil, err
	}
	var connectors []Connector
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		connectors = append(connectors, Connector{Name: name, From: cluster.URL(), Config: configs[name], Remote: true})
	}
	return connectors, nil
}
