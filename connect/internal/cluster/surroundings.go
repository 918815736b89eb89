package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Survey tells an outsider what a cluster's workers know of their group and their brokers.
func Survey(ctx context.Context, client *kafka.Client, group kafka.GroupConfig, configTopic string) (catalog.Surroundings, error) {
	members, err := kafka.NewMember(client, group, "").Members(ctx)
	if err != nil {
		return catalog.Surroundings{}, err
	}
	has, known, err := client.HasTopicIDs(ctx, configTopic)
	return catalog.Surroundings{BesideJava: slices.ContainsFunc(members, isJava), NoTopicIDs: known && !has}, err
}

// resolveHere is [catalog.Catalog.Resolve] with what this worker knows of its group and of the brokers.
func (n *Node) resolveHere(depth javahost.Depth, props map[string]string) (*catalog.Definition, *catalog.Report, error) {
	defaults := n.Defaults
	defaults.JavaDepth = depth
	if t := n.term.Load(); t != nil {
		defaults.BesideJava = t.besideJava
	}
	d, report, err := n.Catalog.Resolve(props, defaults)
	if d == nil {
		return nil, report, err
	}
	if has, known := n.hasTopicIDs(d); known && !has {
		defaults.NoTopicIDs = true
		return n.Catalog.Resolve(props, defaults)
	}
	return d, report, nil
}

func (n *Node) hasTopicIDs(d *catalog.Definition) (has, known bool) {
	answer, _ := n.topicIDs.Load(brokersOf(d.Client()))
	has, known = answer.(bool)
	return has, known
}

func brokersOf(config kafka.ClientConfig) string {
	return strings.Join(slices.Sorted(slices.Values(config.Bootstrap)), ",")
}

// askBrokers learns whether a client's brokers give topics IDs, and reports whether they do not.
func (n *Node) askBrokers(ctx context.Context, client *kafka.Client, config kafka.ClientConfig, topics ...string) (lack bool, _ error) {
	has, known, err := client.HasTopicIDs(ctx, topics...)
	if known {
		n.topicIDs.Store(brokersOf(config), has)
	}
	return known && !has, err
}

// defineForUse is [Node.define] for a stored connector, which may use other brokers than the worker's.
// It asks those for a moment. If waiting is not nil, it then calls that, and asks until they answer.
func (n *Node) defineForUse(ctx context.Context, props map[string]string, waiting func()) (*catalog.Definition, *catalog.Report, error) {
	d, report, err := n.define(ctx, props)
	if err != nil || d.Guarantee != connect.ExactlyOnce {
		return d, report, err
	}
	if has, _ := n.hasTopicIDs(d); has {
		return d, report, nil
	}
	client := newClient(d.Client(), "connector-adminclient-"+d.Name, n.connectorLog(d))
	defer client.Close()
	moment, cancel := context.WithTimeout(ctx, briefly)
	defer cancel()
	lack, err := n.askBrokers(moment, client, d.Client())
	if waiting != nil && err != nil {
		if moment.Err() != nil {
			waiting()
			lack, err = n.askBrokers(ctx, client, d.Client())
		}
		if err != nil {
			return nil, nil, d.Secrets.ConcealError(err)
		}
	}
	if lack {
		return n.define(ctx, props)
	}
	return d, report, nil
}
