package settings

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

const keyOffsetFile = "offset.storage.file.filename"

// clusterPrefixes start the keys that mean something only among several workers.
var clusterPrefixes = []string{
	"group.id", "config.storage.", "offset.storage.", "status.storage.", "history.storage.", "session.timeout.ms", "heartbeat.interval.ms",
	"rebalance.timeout.ms", "connect.protocol", "scheduled.rebalance.", "inter.worker.", "migration.",
}

// ParseStandalone is [Parse] for a worker without a cluster.
func ParseStandalone(given map[string]string, plugins *catalog.Catalog) (*Worker, []string, error) {
	props := maps.Clone(given)
	offsetFile := strings.TrimSpace(props[keyOffsetFile])
	delete(props, keyOffsetFile)

	var idle []string
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if slices.ContainsFunc(clusterPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			idle = append(idle, key+": No effect: a standalone worker has no cluster.")
			delete(props, key)
		}
	}
	// A distributed worker needs these, and this one never uses them.
	for _, key := range []string{"config.storage.topic", "offset.storage.topic", "status.storage.topic"} {
		props[key] = key
	}
	props["group.id"] = "standalone"

	w, warnings, err := Parse(props, plugins)
	if offsetFile == "" {
		err = errors.Join(err, errors.New(`Missing required configuration "`+keyOffsetFile+`" which has no default value.`)) //nolint:staticcheck // Kafka's words
	}
	if w.Defaults.Sources.Fences() {
		err = errors.Join(err, errors.New(catalog.KeyWorkerSupport+" needs a distributed worker: a transaction cannot cover offsets in a file"))
	}
	if err != nil {
		return nil, nil, err
	}
	w.OffsetFile, w.Defaults.GroupID, w.Props[keyOffsetFile] = offsetFile, "", offsetFile
	return w, append(warnings, idle...), nil
}
