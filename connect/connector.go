package connect

import "log/slog"

// Guarantee is how often a record takes effect, whatever crashes.
type Guarantee string

// The guarantees, as the connector key delivery.guarantee spells them.
const (
	AtLeastOnce Guarantee = "at_least_once"
	ExactlyOnce Guarantee = "exactly_once"
)

// Protocol is how a sink's task and the runtime commit. If a [Strategy] names
// none, it is that of the interface which the task implements.
type Protocol string

// The protocols.
const (
	// Repeatable is that of a plain [SinkTask].
	Repeatable Protocol = "repeatable"
	// TwoPhase is that of a [TwoPhaseTask].
	TwoPhase Protocol = "two-phase"
	// Reconcile is that of a [ReconcilingTask].
	Reconcile Protocol = "reconcile"
	// Fenced is that of a [FencedTask].
	Fenced Protocol = "fenced"
)

// Strategy is one way in which a connector can deliver records.
type Strategy struct {
	Name string
	// Guarantee chooses what the acceptance suite demands. A [SinkTask] earns
	// [ExactlyOnce] by making its writes repeatable: writing a record again,
	// even late and from a task that has been replaced, changes nothing. Or it
	// is a [TwoPhaseTask], a [ReconcilingTask] or a [FencedTask]. A [SourceTask]
	// earns it by resuming precisely at its offsets, in partitions that no other
	// task has; or its connector is a [QueueConnector].
	Guarantee Guarantee
	// Protocol is what a sink's task does with the runtime to earn it. The runtime refuses a
	// task that does not implement it, such as one inside a wrapper that hides its methods.
	Protocol Protocol
	// Keyed says that a key's last record is to win. When a topic gains partitions, the
	// runtime then hands over each key's records in their order, and with a rising
	// [Origin.Rank]. Where it cannot prove that order, it stops the task.
	Keyed bool
	// Truncates says that the task can apply a [Record.Truncation]: it removes the rows that the
	// topic's earlier records made, also those in the same batch, and none that a later record made.
	// The topic then has one partition, whose batches are written one at a time. Like any record,
	// a truncation may be written again, and late.
	Truncates bool
	// Eager says that all of a sink's tasks must stop at each rebalance, so that nothing is committed for a batch once
	// a later [Batch.Generation] has begun. Otherwise a task that keeps its partitions goes on as it was.
	Eager bool
	// Doc says in a sentence how the guarantee is kept.
	Doc string
}

// Connector is what sinks and sources have in common.
type Connector interface {
	Configurable

	// Strategy returns the strategy that the config selects, which must give at
	// least the guarantee that the user wants. Otherwise its error, which fails
	// validation, says which setting stands in the way.
	Strategy(want Guarantee) (Strategy, error)
}

// GuaranteeChooser is a [Connector] whose own keys can opt out of exact delivery. A config
// without delivery.guarantee gets [ExactlyOnce] if the connector has a strategy for it.
type GuaranteeChooser interface {
	// DefaultGuarantee returns the most that such a config is to get.
	DefaultGuarantee() Guarantee
}

// Overwriter is a [SinkConnector] that can say what a rewind does to its destination. Without it, a user is
// warned of doubled rows, unless the strategy is [ExactlyOnce] by [Repeatable] writes or by [Reconcile].
type Overwriter interface {
	// Overwrites reports whether a record that is delivered a second time takes the place of its first row.
	Overwrites(Guarantee) bool
}

// DuplicatesAvoided is the counter for records that an at-least-once connector would have
// stored again. The runtime counts those that it keeps from a plugin, and a plugin the rest.
const DuplicatesAvoided = "duplicates_avoided"

// TaskEnv is what the runtime gives every task. Its functions are never nil,
// and are safe for concurrent use.
type TaskEnv struct {
	Connector string
	// Task counts from zero.
	Task int
	// MaxTasks is the connector's tasks.max, for sharing out a quota.
	MaxTasks int
	// Guarantee is the one that the config names, or else the strongest that it allows, as passed to [Connector.Strategy].
	Guarantee Guarantee
	// BesideJava says that a Java worker is in the cluster, and may take the task over.
	BesideJava bool
	// Log already names the connector and the task.
	Log *slog.Logger
	// Count adds n to one of the task's counters, named in snake_case.
	Count func(name string, n int64)
}
