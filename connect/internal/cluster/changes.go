package cluster

import (
	"context"
	"maps"

	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/store"
)

// Stored is the outcome of writing a connector's config.
type Stored struct {
	// Connector has the new config, and the tasks from before it. The config is there with an [Elsewhere] too.
	Connector store.Connector
	Created   bool
	// Kept are the keys whose stored values stand in for [hidden].
	Kept []string
	// Warnings name the keys that have no effect.
	Warnings []string
}

// Create adds a connector in the given state.
func (n *Node) Create(ctx context.Context, name string, config map[string]string, target store.Target) (Stored, error) {
	return n.put(ctx, name, config, func(c *store.Connector, exists bool) error {
		if exists {
			return refuse(Conflict, "Connector %s already exists", name)
		}
		c.Target = target
		return nil
	})
}

// Put adds a connector, or replaces its config. With the config that is stored, it does nothing.
func (n *Node) Put(ctx context.Context, name string, config map[string]string) (Stored, error) {
	return n.put(ctx, name, config, func(c *store.Connector, exists bool) error {
		if !exists {
			c.Target = store.Started
		}
		return nil
	})
}

// Replace is [Node.Put] for a config that is based on one of the given versions.
func (n *Node) Replace(ctx context.Context, name string, config map[string]string, read Versions) (Stored, error) {
	if len(read) == 0 {
		return n.Put(ctx, name, config)
	}
	if err := n.store.Configs.CatchUp(ctx); err != nil {
		return Stored{}, err
	}
	admit := func(c *store.Connector, exists bool) error { return n.checkVersion(name, *c, exists, read) }
	// Here too, since a Java leader would not look.
	base, exists := n.store.Configs.Connector(name)
	if err := admit(&base, exists); err != nil {
		return Stored{}, err
	}
	return n.put(ctx, name, config, admit)
}

// Patch changes some of a connector's keys. A nil value removes its key.
func (n *Node) Patch(ctx context.Context, name string, changes map[string]*string, read Versions) (Stored, error) {
	base, err := n.freshConnector(ctx, name)
	if err == nil {
		err = n.checkVersion(name, base, true, read)
	}
	if err != nil {
		return Stored{}, err
	}
	// As shown, so that the passwords which the client has not sent get the care of those that it sends as [hidden].
	config := maps.Clone(n.Catalog.Shown(base.Config, n.Defaults))
	for key, value := range changes {
		if delete(config, key); value != nil {
			config[key] = *value
		}
	}
	return n.put(ctx, name, config, func(c *store.Connector, exists bool) error {
		if !exists || c.Revision != base.Revision {
			return errReplaced
		}
		return nil
	})
}

// put validates before it takes the lock, so that a plugin that hangs there stalls only its own request.
func (n *Node) put(ctx context.Context, name string, sent map[string]string, admit func(*store.Connector, bool) error) (Stored, error) {
	if given, ok := sent[catalog.KeyName]; ok && given != name {
		return Stored{}, refuse(Invalid, "Connector name configuration (%s) doesn't match connector name in the URL (%s)", given, name)
	}
	sent[catalog.KeyName] = name
	base, found, err := n.baseOf(ctx, sent)
	if err != nil {
		return Stored{}, err
	}
	// Validating it again would fail the reconciliation during any outage of a provider, or of a Java connector's database.
	if found && n.Options.UnderStrimzi && n.isStored(base, sent) {
		return Stored{Connector: base}, admit(&base, true)
	}
	edit := n.Catalog.Unmask(sent, base.Config)
	config := edit.Config
	definition, report, err := valid(n.resolveEdit(ctx, edit))
	if err != nil {
		return Stored{}, err
	}
	if definition.Name != name {
		return Stored{}, refuse(Invalid, "A connector's name may not start or end with white space")
	}

	stored := Stored{Connector: store.Connector{Name: name, Config: config}, Kept: edit.Kept, Warnings: report.Warnings()}
	// Any worker can tell this much, and a Java leader would store the same config again.
	if found {
		if err := admit(&base, true); err != nil || n.isStored(base, config) {
			stored.Connector = base
			return stored, err
		}
	}
	if err := n.checkFitsJava(ctx, definition, config, report); err != nil {
		return stored, err
	}

	about := subject{connector: name}
	if staging := definition.Source.Staging; staging != nil {
		about.stagingTopic = staging.Topic
	}
	err = n.change(ctx, about, func() (none store.Edit, _ error) {
		c, exists := n.store.Configs.Connector(name)
		if len(edit.Kept) > 0 && (!exists || c.Revision != base.Revision) {
			return none, errReplaced
		}
		former := c.Target
		if err := admit(&c, exists); err != nil {
			return none, err
		}
		if err := n.checkStagingTopicIsOwn(definition); err != nil {
			return none, err
		}
		same := exists && n.isStored(c, config)
		c.Name, c.Config = name, config
		stored.Connector, stored.Created = c, !exists
		if same {
			return none, nil
		}
		return store.PutConnector(name, config, former, c.Target), nil
	})
	return stored, err
}

// baseOf returns the connector as it is now, if a client's config draws on it or may equal it.
func (n *Node) baseOf(ctx context.Context, sent map[string]string) (_ store.Connector, found bool, _ error) {
	name := sent[catalog.KeyName]
	if c, exists := n.store.Configs.Connector(name); !catalog.HasMask(sent) && (!exists || !maps.Equal(c.Config, sent)) {
		return store.Connector{}, false, nil
	}
	err := n.store.Configs.CatchUp(ctx)
	c, exists := n.store.Configs.Connector(name)
	return c, exists, err
}

// isStored reports whether storing a config would change nothing. It does change one of Java's whose ${...} is meant literally.
func (n *Node) isStored(c store.Connector, config map[string]string) bool {
	return maps.Equal(c.Config, config) && n.checkProviders(c) == nil
}

// Delete removes a connector. Its offsets stay.
func (n *Node) Delete(ctx context.Context, name string) error {
	return n.change(ctx, subject{connector: name}, func() (none store.Edit, _ error) {
		if _, err := n.Connector(name); err != nil {
			return none, err
		}
		n.store.Statuses.ResetTopics(name)
		n.store.Statuses.DropNotices(name, func(store.Notice) bool { return true })
		return store.DeleteConnector(name), nil
	})
}

// SetTarget pauses, stops or resumes a connector.
func (n *Node) SetTarget(ctx context.Context, name string, target store.Target) error {
	decide := func() (none store.Edit, _ error) {
		if _, exists := n.store.Configs.Connector(name); !exists {
			return none, refuse(NotFound, "Unknown connector %s", name)
		}
		return store.PutTarget(name, target), nil
	}
	// A stop also takes the tasks away, and task configs are the leader's to write.
	if target == store.Stopped {
		return n.change(ctx, subject{connector: name}, decide)
	}
	return n.write(ctx, decide)
}

// SetLevel sets a logger's level on every worker that is running.
func (n *Node) SetLevel(ctx context.Context, level store.Level) error {
	return n.write(ctx, func() (store.Edit, error) { return store.PutLevel(level), nil })
}

// ResetTopics empties the list of the topics that a connector has used.
func (n *Node) ResetTopics(ctx context.Context, name string) error {
	switch {
	case !n.Options.trackTopics:
		return errNoTracking
	case !n.Options.allowTopicReset:
		return refuse(Forbidden, "Topic tracking reset is disabled.")
	}
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	n.store.Statuses.ResetTopics(name)
	return n.store.Statuses.Flush(ctx)
}
