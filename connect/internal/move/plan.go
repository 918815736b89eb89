package move

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect/internal/apply"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

const (
	keyGroup   = "consumer.override.group.id"
	keyBrokers = "consumer.override.bootstrap.servers"
)

// Plan finds out how far a move has come and whether it can be made, and changes nothing.
// Config is the one for the new cluster, or nil for that of the old.
func Plan(ctx context.Context, oldCluster, newCluster *remote.Client, plugins *catalog.Catalog, name string, config remote.Config) (*Move, error) {
	from, olds, err := survey(ctx, oldCluster, plugins)
	if err != nil {
		return nil, err
	}
	to, news, err := survey(ctx, newCluster, plugins)
	if err != nil {
		return nil, err
	}
	old, atOld := olds[name]
	_, atNew := news[name]
	left, marked := markOf(news[name])
	m := &Move{
		Name: name, From: from.URL(), To: to.URL(), Stage: NotBegun, State: left.state,
		Differences: []catalog.Difference{}, Notes: []string{}, from: from, to: to,
	}
	switch {
	case !atOld && !atNew:
		return nil, fmt.Errorf("%s has no connector %s", m.From, name)
	case old[markKey] != "":
		return nil, fmt.Errorf("%s is being moved to %s; finish that move first", name, m.From)
	case atOld && atNew && !marked:
		return nil, fmt.Errorf("%s has a connector %s already, or is the same cluster as %s", m.To, name, m.From)
	case !atOld && !marked:
		m.Stage, m.State = Done, ""
		return m, nil
	case !atOld && !left.copied:
		return nil, fmt.Errorf("%s has no connector %s, and an earlier move has not copied its offsets. Name the cluster that has it. "+
			"If none does, set its offsets at %s, take %s out of its config, and resume it", m.From, name, m.To, markKey)
	case !atOld:
		m.Stage, m.config = Taken, news[name]
		delete(m.config, markKey)
		return m, nil
	case marked:
		m.Stage = Begun
	}
	if err := m.chooseConfig(ctx, old, config); err != nil {
		return nil, err
	}
	if err := m.check(ctx, old); err != nil {
		return nil, err
	}
	return m, nil
}

func survey(ctx context.Context, client *remote.Client, plugins *catalog.Catalog) (*remote.Cluster, map[string]remote.Config, error) {
	cluster, err := client.Meet(ctx, plugins)
	if err != nil {
		return nil, nil, err
	}
	configs, err := cluster.Configs(ctx)
	return cluster, configs, err
}

func (m *Move) chooseConfig(ctx context.Context, old, given remote.Config) error {
	if m.config = old; given != nil {
		given = maps.Clone(given)
		given[catalog.KeyName] = m.Name
		plan, err := apply.Compare(ctx, m.from, []apply.Wanted{{File: "the given config", Config: given}})
		if err != nil {
			return err
		}
		m.config, m.Differences = plan.Steps[0].Config, plan.Steps[0].Differences
	}
	// Java would take the mask for the password. In a given config, the same word may be a transform's replacement for a field.
	var hidden []string
	for _, key := range slices.Sorted(maps.Keys(m.config)) {
		one := remote.Config{key: m.config[key]}
		if _, err := m.to.Plugins.Unmask(one, nil).Differences(nil); err != nil || given == nil && m.from.Lockstep && catalog.HasMask(one) {
			hidden = append(hidden, key)
		}
	}
	if len(hidden) > 0 {
		return fmt.Errorf("%s does not show the value of %s. Give the move the whole config, with its passwords", m.From, strings.Join(hidden, " and "))
	}
	return nil
}

func (m *Move) check(ctx context.Context, old remote.Config) error {
	connector, err := m.from.Connector(ctx, m.Name)
	if err != nil {
		return err
	}
	if err := m.chooseState(ctx, connector.State); err != nil {
		return err
	}
	m.kind = connector.Type
	if err := m.checkKafka(old); err != nil {
		return err
	}
	if err := m.to.Validate(ctx, m.config); err != nil {
		return fmt.Errorf("%s refuses the config: %w", m.To, err)
	}
	if _, err := m.release(ctx, true); err != nil {
		return err
	}
	offsets, err := offsetsOf(ctx, m.from, m.Name)
	if err != nil {
		return fmt.Errorf("read the offsets, which takes Kafka Connect 3.5 or later: %w", err)
	}
	m.Offsets = len(offsets)
	for _, key := range []string{"key.converter", "value.converter"} {
		if strings.TrimSpace(m.config[key]) == "" {
			m.Notes = append(m.Notes, "It has no "+key+" of its own, so the workers of both clusters must have the same.")
		}
	}
	return nil
}

func (m *Move) chooseState(ctx context.Context, old remote.State) error {
	if m.Stage == Begun {
		all, err := m.to.Connectors(ctx)
		if slices.ContainsFunc(all, func(c remote.Connector) bool {
			return c.Name == m.Name && (c.State == remote.Running || c.State == remote.Paused || len(c.Tasks) > 0)
		}) {
			return fmt.Errorf("%s was resumed at %s before its move was finished. Delete it from one of the two clusters", m.Name, m.To)
		}
		if err != nil || old == remote.Stopped {
			return err
		}
	}
	switch old {
	case remote.Running, remote.Paused, remote.Stopped:
		m.State = old
	case remote.Failed:
		m.State = remote.Running
	default:
		return fmt.Errorf("%s is %s at %s, which does not say whether it is meant to run. Try again when a worker has it", m.Name, old, m.From)
	}
	return nil
}

// checkKafka refuses a sink whose consumer group would not be the same, with its offsets and checkpoints.
func (m *Move) checkKafka(old remote.Config) error {
	apart := m.from.KafkaID != m.to.KafkaID
	if m.kind != catalog.Sink {
		if apart {
			m.Notes = append(m.Notes, "The two clusters use different Kafka clusters. Unless it names brokers of its own, its records go to the other from now on.")
		}
		return nil
	}
	for _, key := range []string{keyGroup, keyBrokers} {
		if m.config[key] != old[key] {
			return errors.New("a move cannot change a sink's " + key + ", since its offsets belong to that")
		}
	}
	if apart && old[keyBrokers] == "" {
		return fmt.Errorf("%s and %s use different Kafka clusters, and a sink's offsets mean nothing in another. Give it %s first", m.From, m.To, keyBrokers)
	}
	return nil
}

// Text says what is left to do, or that nothing is.
func (m *Move) Text() string {
	var page terminal.Page
	switch {
	case m.Stage == Done && m.State == "":
		page.Line("%s is at %s already, and not at %s.", m.Name, m.To, m.From)
	case m.Stage == Done:
		page.Line("Moved %s from %s to %s.", m.Name, m.From, m.To)
	case m.Stage == Taken:
		page.Line("An earlier move has brought %s and its offsets to %s. This finishes it, and leaves the connector %s.", m.Name, m.To, m.State)
	default:
		page.Line("This stops %s at %s, takes its config and its offsets in %d partitions to %s, and deletes it where it was. It is then %s.",
			m.Name, m.From, m.Offsets, m.To, m.State)
		apply.ShowDifferences(&page, m.Differences)
		for _, note := range m.Notes {
			page.Line("%s", note)
		}
	}
	return page.String()
}
