package remote

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// Config is a connector's.
type Config map[string]string

// UnmarshalJSON leaves out null, which Java keeps, and takes for a key that is not set.
func (c *Config) UnmarshalJSON(text []byte) error {
	var values map[string]*string
	err := json.Unmarshal(text, &values)
	*c = make(Config, len(values))
	for key, value := range values {
		if value != nil {
			(*c)[key] = *value
		}
	}
	return err
}

// Configs returns every connector's, by name.
func (c *Client) Configs(ctx context.Context) (map[string]Config, error) {
	// One request for all, also because Java refuses a path with an escaped "/" in a name.
	var stored map[string]struct{ Info struct{ Config Config } }
	err := c.Get(ctx, "/connectors?expand=info", &stored)
	configs := make(map[string]Config, len(stored))
	for name, connector := range stored {
		configs[name] = connector.Info.Config
	}
	return configs, err
}

// Meet asks a worker what it is.
func (c *Client) Meet(ctx context.Context, plugins *catalog.Catalog) (*Cluster, error) {
	var root struct {
		Version string
		KafkaID string `json:"kafka_cluster_id"`
	}
	err := c.Get(ctx, "/", &root)
	if err == nil && root.Version == "" {
		err = errors.New(c.base + " is not a Kafka Connect worker")
	}
	return &Cluster{c, strings.Contains(root.Version, "-lockstep-"), root.KafkaID, plugins}, err
}

// RequireLockstep fails unless the cluster has the routes under /lockstep.
func (c *Client) RequireLockstep(ctx context.Context) error {
	cluster, err := c.Meet(ctx, nil)
	if err == nil && !cluster.Lockstep {
		err = errors.New(c.base + " is not a Lockstep worker, which this command needs")
	}
	return err
}
