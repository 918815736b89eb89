package remote

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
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

// Config returns one connector's.
func (c *Client) Config(ctx context.Context, name string) (config Config, err error) {
	err = c.Get(ctx, Path(name, "/config"), &config)
	return config, err
}

// RequireLockstep fails unless the cluster has the routes under /lockstep.
func (c *Client) RequireLockstep(ctx context.Context) error {
	is, err := c.IsLockstep(ctx)
	if err == nil && !is {
		err = errors.New(c.base + " is not a Lockstep worker, which this command needs")
	}
	return err
}

// IsLockstep tells Lockstep's worker from Java's.
func (c *Client) IsLockstep(ctx context.Context) (bool, error) {
	var root struct{ Version string }
	err := c.Get(ctx, "/", &root)
	return strings.Contains(root.Version, "lockstep"), err
}
