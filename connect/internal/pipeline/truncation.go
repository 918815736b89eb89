package pipeline

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/retry"
)

// A truncation has no key and no value, so the transforms behind the one that made it would take it for
// a tombstone, and might drop it. They are asked only which topic they give it, and whether they drop that whole topic.

// meetTruncation applies behavior.on.truncate to a record that a step has just turned into a truncation.
func (c *Chain) meetTruncation(during retry.Phases, made *step, record *connect.Record) (Outcome, *Fault) {
	d := c.task.Definition
	record.Key, record.Value = connect.Data{}, connect.Data{}
	if c.isFilteredOut(during, made, record) {
		return Dropped, nil
	}
	switch d.OnTruncate {
	case catalog.TruncateIgnore:
		c.task.Log.Warn("a table was truncated, and its rows are kept, since "+catalog.KeyOnTruncate+" is ignore",
			"topic", strings.Clone(record.Topic), "record", record.Origin.String())
		return Dropped, nil
	case catalog.TruncateApply:
		topic := record.Origin.Topic
		for i := range c.transforms {
			var known bool
			if topic, known = c.route(during, &c.transforms[i], topic, record); !known {
				return Dropped, truncationFault(made.Class, fmt.Sprintf("the transform %s routes records by their content or timestamp, "+
					"so it is not known where the rows are. Remove them yourself, and skip this record", c.transforms[i].Alias))
			}
		}
		return Applied, nil
	default:
		ways := "Set " + catalog.KeyOnTruncate + " to ignore to go on and keep the rows"
		if d.Strategy.Truncates {
			ways += ", or to apply to have them removed"
		}
		return Dropped, truncationFault(made.Class, catalog.KeyOnTruncate+" is fail. "+ways)
	}
}

func truncationFault(class, why string) *Fault {
	return &Fault{Site: AtTransform, Class: class, Err: connect.Lasting(fmt.Errorf("the record says that its table was truncated, and %s", why))}
}

// isFilteredOut reports whether a Filter behind made drops all records of the truncation's topic. The connector then has no rows to remove.
func (c *Chain) isFilteredOut(during retry.Phases, made *step, truncation *connect.Record) bool {
	topic, isBehind := truncation.Topic, false
	for i := range c.transforms {
		next := &c.transforms[i]
		if !isBehind {
			isBehind = next == made
			continue
		}
		if next.IsFilter() && next.GoesByTopic() {
			if applies, _ := c.appliesTo(during, next, topic, truncation); applies {
				return true
			}
		}
		var known bool
		if topic, known = c.route(during, next, topic, truncation); !known {
			return false
		}
	}
	return false
}

// appliesTo reports whether a step that goes by topic applies to that one.
func (c *Chain) appliesTo(during retry.Phases, next *step, topic string, truncation *connect.Record) (bool, *Fault) {
	if next.predicate == nil {
		return true, nil
	}
	holds, f := c.run(during, next.Predicate.Class, next.predicate.Test, emptyRecord(topic, truncation))
	return f == nil && holds != next.Negate, f
}

func emptyRecord(topic string, truncation *connect.Record) *connect.Record {
	return &connect.Record{Topic: topic, Partition: truncation.Partition, HasPartition: true, Timestamp: truncation.Timestamp, Origin: truncation.Origin}
}

// route returns the topic that a step gives to a truncation, and false if it does not give all of that topic's records the same.
func (c *Chain) route(during retry.Phases, next *step, topic string, truncation *connect.Record) (_ string, known bool) {
	if next.GoesByTopic() {
		if applies, f := c.appliesTo(during, next, topic, truncation); !applies {
			return topic, f == nil
		}
	}
	if router, ok := next.transform.(connect.ContentRouter); ok && router.RoutesByContent() {
		return topic, false
	}
	routed := emptyRecord(topic, truncation)
	if keep, _ := c.run(during, next.Class, next.transform.Apply, routed); !keep || routed.Topic == topic {
		return topic, true
	}
	return routed.Topic, next.GoesByTopic()
}

// UnorderedTruncation returns the fault of a truncation in a topic of several partitions, whose records are in no common order.
func (c *Chain) UnorderedTruncation(partitions int) *Fault {
	f := truncationFault(c.task.Definition.Plugin.TaskClass(), fmt.Sprintf("its topic has %d partitions, so it is not known which records came before it. "+
		"Use a topic of one partition, or set %s to ignore to go on and keep the rows", partitions, catalog.KeyOnTruncate))
	f.Site = AtPut
	return f
}
