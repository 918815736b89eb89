package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// survey finds the partitions, and how far the connector has committed each.
func (a *audit) survey(ctx context.Context) error {
	d := a.definition
	committed, err := a.committed(ctx)
	if err != nil {
		return err
	}
	if len(committed) == 0 {
		a.report.note("The group " + d.Consumer.Group.ID + " has no offsets: the connector has not run, or they were reset or have expired.")
	}
	held, err := a.held(ctx)
	if err != nil {
		return err
	}
	compacted := make(map[string]bool)
	for _, r := range held {
		if _, asked := compacted[r.Topic]; !asked {
			if compacted[r.Topic], err = a.isCompacted(ctx, r.Topic); err != nil {
				return err
			}
		}
		p := a.addPartition(r)
		position, found := committed[kafka.NameOf(r.TopicPartition)]
		p.compacted, p.committed = compacted[r.Topic], min(position.Offset, r.End)
		// What was committed during the wait is judged too.
		p.covered = max(min(a.covered[*r.TopicPartition], r.End), p.committed, r.Start)
		a.report.Ranges = append(a.report.Ranges, Range{r.Topic, r.Partition, r.Start, p.covered, p.committed})
		if found && position.Offset < r.Start {
			a.report.Outrun = a.Since.IsZero()
			a.report.note(fmt.Sprintf("Retention has removed offsets %d to %d of topic %s, partition %d, which the connector had not committed.",
				position.Offset, r.Start-1, r.Topic, r.Partition))
		} else if r.Start > 0 {
			a.report.note("Retention has removed the oldest records of topic " + r.Topic + ", so nothing is known of them.")
		}
	}
	for _, topic := range d.Subscription.Topics {
		if _, exists := compacted[topic]; !exists {
			a.report.note("The topic " + topic + " does not exist.")
		}
	}
	return nil
}

func (a *audit) held(ctx context.Context) ([]connect.OffsetRange, error) {
	held, err := inTime(ctx, a.Patience, func(ctx context.Context) ([]connect.OffsetRange, error) {
		return a.client.Held(ctx, a.definition.Subscription, a.definition.Consumer.Fetch.Isolation)
	})
	if err != nil {
		return nil, fmt.Errorf("look up the topics: %w", err)
	}
	return held, nil
}

func (a *audit) isCompacted(ctx context.Context, topic string) (bool, error) {
	const key = "cleanup.policy"
	configs, err := inTime(ctx, a.Patience, func(ctx context.Context) (map[string]string, error) { return a.client.TopicConfigs(ctx, topic, key) })
	if err != nil {
		return false, fmt.Errorf("read the config of topic %s: %w", topic, err)
	}
	switch policy := configs[key]; {
	case policy == "":
		a.report.note("The config of topic " + topic + " may not be read, so it was taken to be compacted.")
	case strings.Contains(policy, "compact"):
		a.report.note("The topic " + topic + " is compacted, so nothing is known of the records and tombstones that are gone.")
	default:
		return false, nil
	}
	return true, nil
}

func (a *audit) addPartition(r connect.OffsetRange) *partition {
	p := &partition{OffsetRange: r}
	a.recall(p)
	a.partitionIndex[kafka.NameOf(r.TopicPartition)] = len(a.partitions)
	a.partitions = append(a.partitions, p)
	return p
}

func (a *audit) readTopics(ctx context.Context) error {
	ranges := make([]connect.OffsetRange, len(a.partitions))
	for i, p := range a.partitions {
		ranges[i] = p.OffsetRange
	}
	return a.read(ctx, "Reading the topics", ranges)
}

func (a *audit) readLateRecords(ctx context.Context) error {
	ranges, err := a.held(ctx)
	if err != nil {
		return err
	}
	if err := a.checkUndisturbed(ctx, ranges); err != nil {
		return err
	}
	for i, r := range ranges {
		if at := a.positionOf(connect.Origin{TopicPartition: r.TopicPartition}); at.partition == unknown {
			a.addPartition(r)
		} else {
			p := a.partitions[at.partition]
			ranges[i].Start = max(p.End, r.Start)
			p.Start, p.End = r.Start, r.End
		}
	}
	return a.read(ctx, "Reading late records", ranges)
}

// checkUndisturbed finds what would make nonsense of the comparison, given what Kafka holds now.
func (a *audit) checkUndisturbed(ctx context.Context, held []connect.OffsetRange) error {
	committed, err := a.committed(ctx)
	if err != nil {
		return err
	}
	exists := make(map[connect.TopicPartition]bool)
	for _, r := range held {
		exists[*r.TopicPartition] = true
	}
	for _, p := range a.partitions {
		switch {
		case !exists[*p.TopicPartition]:
			return fmt.Errorf("topic %s was deleted during the audit", p.Topic)
		case committed[kafka.NameOf(p.TopicPartition)].Offset < p.committed:
			return fmt.Errorf("the connector's offsets in topic %s moved back during the audit, so it may have been writing old records", p.Topic)
		}
	}
	return nil
}

func (a *audit) read(ctx context.Context, step string, ranges []connect.OffsetRange) error {
	var done, total int64
	for _, r := range ranges {
		total += max(r.End-r.Start, 0)
	}
	a.Progress.Begin(step, total)
	for _, r := range ranges {
		next := a.positionOf(connect.Origin{TopicPartition: r.TopicPartition, Offset: r.Start})
		advanceTo := func(offset int64) (err error) {
			if offset > next.offset {
				err = a.addHole(next, offset)
			}
			next.offset = offset + 1
			return err
		}
		err := a.scan(ctx, a.client, r, func(raw *kafka.Record) error {
			a.Progress.Show(done + raw.Offset - r.Start)
			return errors.Join(advanceTo(raw.Offset), a.enter(ctx, position{partition: next.partition, offset: raw.Offset}, raw))
		})
		if err == nil {
			err = advanceTo(r.End)
		}
		if err != nil {
			return fmt.Errorf("read topic %s, partition %d: %w", r.Topic, r.Partition, err)
		}
		done += max(r.End-r.Start, 0)
	}
	return nil
}

// scan gives up once no record has come for as long as the patience lasts.
func (a *audit) scan(ctx context.Context, client *kafka.Client, r connect.OffsetRange, visit func(*kafka.Record) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(a.Patience, func() { cancel(errSilence) })
	defer watchdog.Stop()
	err := client.Scan(ctx, a.definition.Consumer.Fetch, r, func(raw *kafka.Record) error {
		watchdog.Stop()
		defer watchdog.Reset(a.Patience)
		return visit(raw)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
