package remote

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/catalog"
)

// Validate returns what the cluster has against a config, and changes nothing.
func (c *Cluster) Validate(ctx context.Context, config Config) error {
	class := strings.TrimSpace(config[catalog.KeyClass])
	if class == "" {
		return errors.New("the config has no " + catalog.KeyClass)
	}
	var verdict struct {
		Configs []struct {
			Value struct {
				Name   string
				Errors []string
			}
		}
	}
	problems := []error{c.Do(ctx, http.MethodPut, "/connector-plugins/"+url.PathEscape(class)+"/config/validate", config, &verdict)}
	for _, key := range verdict.Configs {
		for _, problem := range key.Value.Errors {
			if !strings.Contains(problem, key.Value.Name) {
				problem = key.Value.Name + ": " + problem
			}
			problems = append(problems, errors.New(problem))
		}
	}
	return c.conceal(config, errors.Join(problems...))
}

// conceal is for Java, whose errors quote passwords.
func (c *Cluster) conceal(config Config, err error) error {
	return c.Plugins.Passwords(config).ConcealError(err)
}

// Create adds a connector in a state, and fails if there is one of its name.
func (c *Cluster) Create(ctx context.Context, config Config, state State) error {
	body := map[string]any{"name": config[catalog.KeyName], "config": config}
	if state != Running { // Java before 3.7 refuses the field.
		body["initial_state"] = state
	}
	return c.conceal(config, c.Do(ctx, http.MethodPost, "/connectors", body, nil))
}

// Replace stores a connector's config.
func (c *Cluster) Replace(ctx context.Context, config Config) error {
	return c.ReplaceVersion(ctx, config, "")
}

// ReplaceVersion is [Cluster.Replace], but Lockstep refuses it if the stored config no longer has that version.
func (c *Cluster) ReplaceVersion(ctx context.Context, config Config, version string) error {
	client := *c.Client
	client.ifMatch = version
	return c.conceal(config, client.Do(ctx, http.MethodPut, Path(config[catalog.KeyName], "/config"), config, nil))
}

var routeToState = map[State]string{Running: "/resume", Paused: "/pause", Stopped: "/stop"}

// SetState resumes, pauses or stops a connector, and does not wait for that.
func (c *Client) SetState(ctx context.Context, name string, state State) error {
	return c.Do(ctx, http.MethodPut, Path(name, routeToState[state]), nil, nil)
}
