package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/javaregexp"
)

// Keys that the runtime reads or writes outside of a [Definition].
const (
	KeyName      = "name"
	KeyClass     = "connector.class"
	KeyTaskClass = "task.class"
	KeyGuarantee = "delivery.guarantee"
)

const keyIsolation = "isolation.level"

const (
	// A name is part of a group ID and of record keys.
	maxNameBytes = 1024
	// maxTasks keeps one typing error from flooding the config topic.
	maxTasks = 4096
	// Each task stores a copy of the config, which every worker keeps in memory.
	maxTaskConfigBytes = 16 << 20
)

// Common holds the settings that every connector of a kind has.
type Common struct {
	kind Kind

	Name     string
	MaxTasks int
	// named is "" if the config names no guarantee.
	named      connect.Guarantee
	Errors     ErrorPolicy
	OnTruncate OnTruncate
	// Subscription is a sink's.
	Subscription kafka.Subscription
	Source       SourceConfig

	transforms, predicates []string
}

// ErrorPolicy says what happens to a record that cannot be delivered.
type ErrorPolicy struct {
	Tolerance Tolerance
	// RetryTimeout is negative for no limit.
	RetryTimeout  time.Duration
	RetryMaxDelay time.Duration
	Log           bool
	LogRecords    bool

	// DeadLetterTopic is "" when there is none.
	DeadLetterTopic             string
	DeadLetterReplicationFactor int16
	// DeadLetterFactorGiven is false for the default, which a small cluster lowers.
	DeadLetterFactorGiven bool
	DeadLetterHeaders     bool
}

// Tolerance says whether a task goes on after a bad record.
type Tolerance string

// The values of errors.tolerance.
const (
	TolerateNone Tolerance = "none"
	TolerateAll  Tolerance = "all"
)

// Define implements [connect.Configurable].
func (c *Common) Define(def *connect.ConfigDef) {
	def.Group("Common")
	def.String(&c.Name, KeyName, "The connector's name, unique in its cluster.").Required().Check(c.checkName)
	def.String(new(string), KeyClass, "The connector's class, or an alias of it.").Required()
	def.Int(&c.MaxTasks, "tasks.max", "The most tasks to run.").
		Default("1").Between(1, maxTasks).Importance(connect.ImportanceHigh)
	connect.Enum(def, &c.named, KeyGuarantee,
		"Without it, the strongest that the other keys and the worker allow. With exactly_once, a config that cannot keep it is refused; at_least_once opts out.",
		connect.AtLeastOnce, connect.ExactlyOnce).Importance(connect.ImportanceHigh)
	if c.kind == Sink {
		c.defineSubscription(def)
	}
	for _, role := range roles {
		def.Func(connect.ConfigClass, converterKey(role),
			fmt.Sprintf("The converter for each record's %s, in place of the worker's.", role),
			func(string) error { return nil })
	}
	def.List(new([]string), KeyJavaClasses, "Classes to run in the Java host, from plugin.path, although they are built in.")
	def.NoEffect(connect.ConfigBoolean, "tasks.max.enforce", "tasks.max is always enforced.")
	defineReload(def)

	def.Group("Transforms")
	defineAliases(def, &c.transforms, "transforms", "Aliases of the transforms to apply, in order.")
	def.Group("Predicates")
	defineAliases(def, &c.predicates, "predicates", "Aliases of the predicates that the transforms use.")

	def.Group("Error Handling")
	c.Errors.define(def)
	c.defineDeadLetters(def)
	c.defineOnTruncate(def)
	if c.kind == Source {
		c.Source.define(def)
	}
}

func (c *Common) defineSubscription(def *connect.ConfigDef) {
	s := &c.Subscription
	var hasRegex bool
	exactlyOne := func() error {
		switch {
		case len(s.Topics) > 0 && hasRegex:
			return errors.New("topics and topics.regex are mutually exclusive options, but both are set")
		case len(s.Topics) == 0 && !hasRegex:
			return verbatimError("Must configure one of topics or topics.regex")
		}
		return nil
	}
	def.List(&s.Topics, "topics", "The topics to read.").Default("").Importance(connect.ImportanceHigh).
		Check(exactlyOne).
		Check(func() error {
			for _, topic := range s.Topics {
				if err := kafka.CheckTopicName(topic); err != nil {
					return err
				}
			}
			s.Topics = slices.Compact(slices.Sorted(slices.Values(s.Topics)))
			return nil
		})
	def.Func(connect.ConfigString, "topics.regex", "A Java pattern that the whole name of each topic to read matches.",
		func(text string) error {
			if hasRegex = text != ""; !hasRegex {
				return nil
			}
			pattern, err := javaregexp.Compile(text)
			if err == nil {
				s.Matches = pattern.Matches
			}
			return err
		}).Default("").Importance(connect.ImportanceHigh).Check(exactlyOne)
}

func (p *ErrorPolicy) define(def *connect.ConfigDef) {
	connect.Enum(def, &p.Tolerance, "errors.tolerance", "Whether a bad record fails the task (none) or is skipped (all).",
		TolerateNone, TolerateAll).Default(string(TolerateNone)).Importance(connect.ImportanceMedium)
	def.Millis(&p.RetryTimeout, "errors.retry.timeout",
		"How long to retry a converter or transform whose error may pass; -1 is for ever.").Default("0").AtLeast(-1)
	def.Millis(&p.RetryMaxDelay, "errors.retry.delay.max.ms", "The longest pause between those retries.").Default("60000")
	def.Bool(&p.Log, "errors.log.enable", "Log each bad record's place and cause.").Default("false")
	def.Bool(&p.LogRecords, "errors.log.include.messages", "Also log the start of each one's key and value.").Default("false")
}

func (c *Common) defineDeadLetters(def *connect.ConfigDef) {
	p := &c.Errors
	def.String(&p.DeadLetterTopic, "errors.deadletterqueue.topic.name", "The topic that keeps bad records.").
		Default("").Importance(connect.ImportanceMedium).Check(c.checkDeadLetterTopic)
	def.Short(&p.DeadLetterReplicationFactor, "errors.deadletterqueue.topic.replication.factor",
		"Its replication factor, if it has to be created; -1 is the broker's default. Unless it is set, it is no more than the number of brokers.").
		Default("3").AtLeast(-1).Given(&p.DeadLetterFactorGiven)
	def.Bool(&p.DeadLetterHeaders, "errors.deadletterqueue.context.headers.enable",
		"Add headers that say where each record came from and what was wrong. Redelivery needs them.").Default("true")
}

func (c *Common) checkName() error {
	switch {
	case c.Name == "":
		return verbatimError("String may not be empty")
	case len(c.Name) > maxNameBytes:
		return fmt.Errorf("a name has at most %d bytes", maxNameBytes)
	case !utf8.ValidString(c.Name) || c.Name == "." || c.Name == "..":
		return errors.New("no URL could reach a connector of that name")
	case strings.ContainsFunc(c.Name, unicode.IsControl):
		var codes []string
		for _, r := range c.Name {
			if unicode.IsControl(r) {
				codes = append(codes, strconv.Itoa(int(r)))
			}
		}
		return verbatimError("String may not contain control sequences but had the following ASCII chars: " + strings.Join(codes, ", "))
	}
	return nil
}

func (c *Common) checkDeadLetterTopic() error {
	topic, s := c.Errors.DeadLetterTopic, c.Subscription
	switch {
	case topic == "":
		return nil
	case slices.Contains(s.Topics, topic), s.Matches != nil && s.Matches(topic):
		return errors.New("the connector would read its own dead letters: leave this topic out of topics and topics.regex")
	}
	return kafka.CheckTopicName(topic)
}
