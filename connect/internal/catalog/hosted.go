package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/javahost"
)

// A hosted connector is a Java one. Its tasks run in the Java host, on Kafka's own runtime, which also judges its config.

var (
	hostedAtLeastOnce = connect.Strategy{
		Name: "java", Guarantee: connect.AtLeastOnce,
		Doc: "The connector runs in the Java host, as it would on a Java worker. After a crash it goes on from its last committed offsets.",
	}
	hostedTransactions = connect.Strategy{
		Name: "java_transactions", Guarantee: connect.AtLeastOnce,
		Doc: "The connector runs in the Java host, which commits its records and its offsets in one Kafka transaction.",
	}

	errHostedSink = errors.New("a Java sink has no way to tell the worker that it delivers exactly once")
	errNoClaim    = errors.New("the connector does not say that it supports exactly once with this config")
	errUnguarded  = errors.New("the connector writes with Java's producer, which after a broker's crash can double or hide the records of a transaction (KAFKA-20734). " +
		"Crashes of the worker and of the Java host double nothing")
)

// resolveHosted is [Catalog.resolve] for a hosted connector, whose definition has no Connector and no Transforms.
func (c *Catalog) resolveHosted(r *Report, plugin Entry, props map[string]string, defaults Defaults) (*Definition, error) {
	ctx, cancel := context.WithTimeout(context.Background(), javahost.Patience)
	defer cancel()
	verdict, err := c.Java.JudgeConnector(ctx, props, defaults.JavaDepth)
	if err != nil {
		return nil, fmt.Errorf("validate the config in the Java host: %w", err)
	}
	r.addFromJava("", "", verdict.Settings)
	plugin.Version, plugin.taskClass = verdict.Version, verdict.TaskClass

	d, own := resolveClients(plugin, props, defaults)
	// Lockstep's own keys, and those on which it has limits.
	for _, key := range []string{KeyName, "tasks.max", KeyGuarantee, KeyJavaClasses} {
		r.merge(*own.find(key))
	}
	d.Converters = make(Converters)
	for _, role := range roles {
		d.Converters[role] = Factory[connect.Converter]{Class: cmp.Or(strings.TrimSpace(props[converterKey(role)]), defaults.Converters[role].Class)}
	}
	if plugin.Kind == Sink {
		d.checkHostedGroup(r, own, defaults)
	} else {
		d.checkHostedSource(r, own, verdict)
	}
	if _, given := props[KeyOnTruncate]; given {
		r.Note(KeyOnTruncate + ": No effect: Lockstep does not see the records of a Java connector.")
	}
	d.chooseHostedStrategy(r, verdict)
	return d, nil
}

var reachKeys = []string{"bootstrap.servers", "security.protocol", "group.id", "auto.offset.reset", keyIsolation}

// resolveClients reads a config for what the worker needs to reach a connector's topics itself. Java may accept what the report refuses.
func resolveClients(plugin Entry, props map[string]string, defaults Defaults) (*Definition, *Report) {
	d := &Definition{Common: Common{kind: plugin.Kind}, Plugin: plugin, Surroundings: defaults.Surroundings, RecordLimit: defaults.RecordLimit}
	common, clients := &Report{}, &Report{}
	common.Add("", "", &d.Common, props, defaults.Files)
	d.Source.Transactional = plugin.Kind == Source && defaults.Sources.Support == SupportEnabled
	if defaults.GroupID == "" {
		d.Source.OffsetsTopic = ""
	}

	// Only where the clients go counts, since tuning and interceptors are Java's business.
	props = defaults.Overrides.enforce(clients, props)
	maps.DeleteFunc(props, func(key, _ string) bool {
		_, name, _ := strings.Cut(key, ".override.")
		return !slices.Contains(reachKeys, name) && !strings.HasPrefix(name, "ssl.") && !strings.HasPrefix(name, "sasl.")
	})
	clients.AddClient("producer.override.", &d.Producer, defaults.Producer, props, defaults.Files)
	clients.AddClient("admin.override.", &d.Admin, defaults.Admin, props, defaults.Files)
	inherited := map[string]string{"group.id": "connect-" + d.Name}
	maps.Copy(inherited, defaults.Consumer)
	clients.AddClient("consumer.override.", &d.Consumer, inherited, props, defaults.Files)
	d.Source.Reader, d.ClientsErr = d.Consumer.Client, clients.Err()
	return d, common
}

// ResolveForFencing returns the clients of a source whose class this worker lacks. Its leader has to fence it all the same.
func (c *Catalog) ResolveForFencing(props map[string]string, defaults Defaults) (*Definition, error) {
	expansion := c.Expand(props, defaults)
	d, _ := resolveClients(Entry{Class: props[KeyClass], Kind: Source}, expansion.Props, defaults)
	d.Expansion = *expansion
	return d, d.Secrets.ConcealError(d.ClientsErr)
}

// refuseHosted puts an error on a key that Java's verdict need not have.
func refuseHosted(r, own *Report, key, reason string) {
	s := *own.find(key)
	s.Err = verbatimError(reason)
	r.merge(s)
}

// checkHostedGroup and checkHostedSource add what Java checks only in a cluster, in its words.
func (d *Definition) checkHostedGroup(r, own *Report, defaults Defaults) {
	if d.Consumer.Group.ID == defaults.GroupID {
		refuseHosted(r, own, KeyName, fmt.Sprintf("Consumer group for sink connector named %s conflicts with Connect worker group %s", d.Name, defaults.GroupID))
	}
}

func (d *Definition) checkHostedSource(r, own *Report, verdict javahost.Verdict) {
	switch {
	case !d.Source.isRequired():
	case !d.Source.Transactional:
		refuseHosted(r, own, keySupport, d.refuseRequired(nil).Error())
	case verdict.ExactlyOnce != javahost.Supported:
		refuseHosted(r, own, keySupport, "The connector does not support exactly-once semantics with the provided configuration.")
	}
	if d.Source.Boundary == BoundaryConnector && verdict.OwnTransactions != javahost.Supported {
		refuseHosted(r, own, keyBoundary, noOwnBoundaries)
	}
}

func (d *Definition) chooseHostedStrategy(r *Report, verdict javahost.Verdict) {
	var obstacle error
	switch {
	case d.Plugin.Kind == Sink:
		obstacle = errHostedSink
	case verdict.ExactlyOnce != javahost.Supported:
		obstacle = errNoClaim
	case d.workersObstacle() != nil:
		obstacle = d.workersObstacle()
	case d.ClientsErr != nil:
		obstacle = fmt.Errorf("the worker cannot watch its offsets for losses: %w", d.ClientsErr)
	}
	if d.named == connect.ExactlyOnce {
		r.fault(KeyGuarantee, cmp.Or(obstacle, errUnguarded))
		return
	}
	d.Guarantee, d.Strategy, d.shortfall = connect.AtLeastOnce, hostedAtLeastOnce, cmp.Or(obstacle, d.optOut())
	if d.Source.Transactional {
		d.Strategy = hostedTransactions
	}
	if d.shortfall == nil {
		// It gets the guards that need no producer of ours, such as the stop at lost offsets.
		d.Guarantee, d.shortfall = connect.ExactlyOnce, errUnguarded
	}
	if d.Source.isRequired() && r.Err() == nil {
		r.Note(keySupport + ": It is met as on a Java worker. Lockstep does not report exactly_once: " + d.shortfall.Error() + ".")
	}
}
