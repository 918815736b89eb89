package catalog

import (
	"fmt"
	"maps"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/guard"
	"github.com/lockstep/lockstep/connect/internal/javahost"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// Defaults is what connectors inherit from the worker.
type Defaults struct {
	GroupID    string
	Files      connect.FileAccess
	Converters Converters
	// These hold Kafka's client settings, without a prefix.
	Consumer, Producer, Admin map[string]string
	Overrides                 OverridePolicy
	Sources                   SourcePolicy
	// RecordLimit is the most that one record may weigh.
	RecordLimit int
	Surroundings

	Providers Providers
	// Secrets are those of the worker's own config.
	Secrets       Secrets
	MaskPasswords bool
	// JavaDepth is how far the Java host examines a connector of its own.
	JavaDepth javahost.Depth
}

// Definition is a valid connector config, parsed.
type Definition struct {
	Common
	Plugin Entry
	// Connector is a [connect.SinkConnector] or a [connect.SourceConnector], by Plugin.Kind. It is nil if Plugin is InJava.
	Connector connect.Connector
	// Guarantee is the one that the tasks keep, named or not, and Strategy is how. Users are told [Definition.Promise].
	Guarantee connect.Guarantee
	Strategy  connect.Strategy
	// shortfall is why exactly once is not promised.
	shortfall error
	Surroundings

	Converters Converters
	Transforms []TransformStep
	// RecordLimit is that of the [Defaults].
	RecordLimit int

	// Consumer is a sink's. An empty client ID in either is the task's to fill in.
	Consumer kafka.ConsumerConfig
	Producer kafka.ProducerConfig
	// Admin is for creating topics, and for fencing a source's tasks.
	Admin kafka.ClientConfig
	// ClientsErr says why the worker cannot use the clients' settings of a Java connector itself.
	ClientsErr error

	// Expansion has the secrets that must stay out of all that is logged, reported or stored.
	Expansion
}

// Resolve judges a connector's config. The definition is nil if the report has
// errors. The error is for a config that cannot be judged: it names no known
// connector, a plugin panics, or the Java host fails.
func (c *Catalog) Resolve(props map[string]string, defaults Defaults) (d *Definition, r *Report, err error) {
	expansion, release := c.expandToJudge(props, defaults)
	defer release()
	err = guard.Run(func() (err error) {
		r = &Report{}
		d, err = c.resolve(r, expansion.Props, defaults)
		return err
	})
	if err != nil {
		return nil, nil, expansion.Secrets.ConcealError(err)
	}
	if expansion.Finish(r); r.Err() != nil {
		return nil, r, nil
	}
	d.Expansion = *expansion
	return d, r, nil
}

// resolve fills in the report. The definition is whole only if that has no errors.
func (c *Catalog) resolve(r *Report, props map[string]string, defaults Defaults) (*Definition, error) {
	plugin, err := c.ConnectorOf(props)
	if err != nil {
		return nil, err
	}
	if plugin.InJava {
		return c.resolveHosted(r, plugin, props, defaults)
	}
	d := &Definition{Common: Common{kind: plugin.Kind}, Plugin: plugin, Surroundings: defaults.Surroundings, Converters: maps.Clone(defaults.Converters)}
	r.Add("", "", &d.Common, props, defaults.Files)
	if size := sizeOf(props); size*d.MaxTasks > maxTaskConfigBytes {
		r.fault("tasks.max", fmt.Errorf("that many copies of a config of %d bytes exceed %d bytes", size, maxTaskConfigBytes))
	}

	d.RecordLimit = defaults.RecordLimit
	maps.Copy(d.Converters, c.ResolveConverters(r, props, defaults.Files))
	d.Transforms = c.resolveTransforms(r, &d.Common, props, defaults.Files)

	d.Connector, _ = plugin.instance("").(connect.Connector)
	valid := r.Add("Connector", "", d.Connector, props, defaults.Files)
	d.Source.Transactional = plugin.Kind == Source && defaults.Sources.Support == SupportEnabled
	if (valid || r.allExcused()) && r.find(KeyGuarantee).Err == nil {
		d.chooseStrategy(r)
	}

	if d.Strategy.Name != "" {
		r.disregardOtherStrategies(d.Strategy.Name, props)
	}
	d.checkOnTruncate(r)

	props = defaults.Overrides.enforce(r, props)
	if plugin.Kind == Sink {
		d.resolveConsumer(r, props, defaults)
		d.checkRoutes(r, props)
		d.keepTopicsTogether(r, props)
		d.judgeGroupProtocol(r, props)
	}
	if plugin.Kind == Source || d.Errors.DeadLetterTopic != "" {
		r.AddClient("producer.override.", &d.Producer, defaults.Producer, props, defaults.Files)
	}
	if d.Errors.DeadLetterTopic != "" {
		r.AddClient("admin.override.", &d.Admin, defaults.Admin, props, defaults.Files)
	}
	if plugin.Kind == Source {
		d.resolveSource(r, props, defaults)
	}

	r.AddUndeclared(props, func(key string) string { return whyUnread(key, props) })
	return d, nil
}

func (d *Definition) resolveConsumer(r *Report, props map[string]string, defaults Defaults) {
	const prefix = "consumer.override."
	inherited := map[string]string{"group.id": "connect-" + d.Name}
	maps.Copy(inherited, defaults.Consumer)
	d.inheritIsolation(inherited)
	r.AddClient(prefix, &d.Consumer, inherited, props, defaults.Files)
	d.Consumer.Fetch.MaxRecordBytes = d.RecordLimit

	d.judgeIsolation(r, prefix+keyIsolation)
	if group := d.Consumer.Group.ID; group == "" || group == defaults.GroupID {
		r.faultOverride(prefix+"group.id", fmt.Errorf("the consumer group %q must have a name, and not that of the worker's group", group))
	}
}

func sizeOf(props map[string]string) (size int) {
	for key, value := range props {
		size += len(key) + len(value)
	}
	return size
}

func whyUnread(key string, props map[string]string) string {
	for _, role := range roles {
		if class := converterKey(role); strings.HasPrefix(key, class+".") && strings.TrimSpace(props[class]) == "" {
			return "a connector's converter options count only if it also sets " + class + "."
		}
	}
	return "nothing in this connector reads this key."
}
