package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// Worker is what connectors are checked against.
type Worker struct {
	plugins  *catalog.Catalog
	defaults catalog.Defaults
	// given is nil if the worker's config is assumed.
	given           map[string]string
	assumed, errors []string
}

// clusterKeys are those that a worker needs and a check does not.
var clusterKeys = map[string]string{
	"bootstrap.servers": "localhost:9092", "group.id": "connect-cluster",
	"config.storage.topic": "connect-configs", "offset.storage.topic": "connect-offsets", "status.storage.topic": "connect-status",
}

// AssumedWorker is for when no worker's config is at hand.
func AssumedWorker(plugins *catalog.Catalog) *Worker {
	// A build without this converter is no worse for it: no record is converted.
	parsed, _, _ := settings.Parse(with(clusterKeys, map[string]string{"key.converter": jsonConverter, "value.converter": jsonConverter}), plugins)
	parsed.Defaults.Files = connect.FilesAnywhere()
	return &Worker{plugins: plugins, defaults: parsed.Defaults, assumed: []string{
		"The worker's default converters are among those built in.",
		"Its config.providers resolve every ${...}.",
		"Its file.allowed.paths covers the files that connectors name.",
		"It lets connectors override their clients' settings.",
		"No Java worker is in its group, and its brokers give topics IDs.",
		"Its " + catalog.KeyWorkerSupport + " is disabled, unless a source asks for exactly once.",
	}}
}

// NewWorker takes a distributed or a standalone worker's config. It makes do
// with one that is invalid here, where its stores and secrets may be missing.
func NewWorker(plugins *catalog.Catalog, props map[string]string) *Worker {
	parsed, _, err := settings.Parse(with(clusterKeys, props), plugins)
	w := &Worker{plugins: plugins, defaults: parsed.Defaults, given: with(props, nil)}
	if props["group.id"] == "" {
		w.defaults.GroupID = ""
	}
	if err != nil {
		w.errors = strings.Split(err.Error(), "\n")
	}
	return w
}

// lacks returns what a config takes from the worker's, and this worker would not have on any machine.
func (w *Worker) lacks(config map[string]string) (found []Finding) {
	if w.given == nil {
		return nil
	}
	for _, key := range []string{"key.converter", "value.converter", "header.converter"} {
		class := strings.TrimSpace(w.given[key])
		if class == "" || strings.Contains(class, "${") || strings.TrimSpace(config[key]) != "" {
			continue
		}
		if _, known, _ := w.plugins.Lookup(class, nil, catalog.Converter, catalog.HeaderConverter); !known {
			found = append(found, Finding{key, fmt.Sprintf("It takes the worker's %s, and class %s could not be found.", key, class)})
		}
	}

	listed := strings.FieldsFunc(w.given["config.providers"], func(r rune) bool { return r == ',' || r <= ' ' })
	for _, key := range slices.Sorted(maps.Keys(config)) {
		for _, alias := range w.defaults.Providers.Missing(map[string]string{key: config[key]}) {
			if class := strings.TrimSpace(w.given["config.providers."+alias+".class"]); !slices.Contains(listed, alias) {
				found = append(found, Finding{key, fmt.Sprintf("%s names the config provider %s, which is not among the worker's config.providers.", key, alias)})
			} else if !w.plugins.HasProvider(class) {
				found = append(found, Finding{key, fmt.Sprintf("%s names the config provider %s, whose class %s could not be found.", key, alias, class)})
			}
		}
	}
	return found
}
