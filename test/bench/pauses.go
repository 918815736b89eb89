package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	pauseTasks = 3
	// calmTime has a rebalance and its second round go by, at the default interval of heartbeats.
	calmTime = 10 * time.Second
)

// pauseFigures are the longest that a partition went without a write, in milliseconds.
type pauseFigures struct{ calm, restart, death float64 }

func measurePauses(ctx context.Context, bed *testbed.Bed, contenders []contender, opts options) (string, error) {
	results := make([][]pauseFigures, len(contenders))
	for round := range opts.Rounds {
		for i, c := range contenders {
			measured, err := timePauses(ctx, bed, c)
			if err != nil {
				return "", fmt.Errorf("the pauses of %s: %w", c.name, err)
			}
			log.Printf("Round %d, the pauses of %s in ms: %+v", round+1, c.name, measured)
			results[i] = append(results[i], measured)
		}
	}
	rows := [][]string{{"Figure"}, {"---"}, {"Nothing happens, ms"}, {"Another task restarts, ms"}, {"A worker is killed, ms"}}
	for i, c := range contenders {
		rows[0], rows[1] = append(rows[0], contenderTitles[c.name]), append(rows[1], "---:")
		rows[2] = append(rows[2], grouped(medianOf(results[i], func(f pauseFigures) float64 { return f.calm })))
		rows[3] = append(rows[3], grouped(medianOf(results[i], func(f pauseFigures) float64 { return f.restart })))
		rows[4] = append(rows[4], grouped(medianOf(results[i], func(f pauseFigures) float64 { return f.death })))
	}
	return table("The longest pause of a partition, with three tasks on two workers", rows), nil
}

func timePauses(ctx context.Context, bed *testbed.Bed, c contender) (measured pauseFigures, err error) {
	kafka, err := bed.Kafka(ctx)
	if err != nil {
		return measured, err
	}
	topic := testbed.UniqueName("bench")
	out := filepath.Join(bed.Dir(), topic)
	config := testbed.WorkerProperties(kafka).With(testbed.Properties{"file.allowed.paths": bed.Dir()})
	if err := errors.Join(kafka.CreateTopic(ctx, topic, pulsePartitions, nil), os.WriteFile(out, nil, 0o600)); err != nil {
		return measured, err
	}
	defer func() {
		err = errors.Join(err, kafka.DeleteTopics(context.WithoutCancel(ctx), append(testbed.InternalTopics(config), topic)...))
	}()
	var leader, follower *testbed.Worker
	for _, worker := range []**testbed.Worker{&leader, &follower} {
		if *worker, err = c.start(ctx, bed, config); err != nil {
			return measured, err
		}
		defer (*worker).Kill()
	}
	sink := testbed.Connector{Name: topic, Config: c.connector.With(testbed.Properties{
		"connector.class": filePackage + "FileStreamSinkConnector", "topics": topic, "file": out, "tasks.max": fmt.Sprint(pauseTasks),
	})}
	if err := leader.CreateConnector(ctx, sink); err != nil {
		return measured, err
	}
	p, err := startPulse(ctx, kafka, topic, out)
	if err != nil {
		return measured, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()

	before, err := awaitOwners(ctx, kafka, sink.Group())
	if err != nil {
		return measured, err
	}
	if _, err := p.gapsDuring(ctx, func() error { return nil }); err != nil {
		return measured, err
	}
	gaps, err := p.gapsDuring(ctx, func() error { return nil })
	if measured.calm = longest(gaps); err != nil {
		return measured, err
	}

	gaps, err = p.gapsDuring(ctx, func() error {
		return leader.Do(ctx, http.MethodPost, "/connectors/"+topic+"/tasks/0/restart", nil, nil)
	})
	if err != nil {
		return measured, err
	}
	after, err := awaitOwners(ctx, kafka, sink.Group())
	if err != nil {
		return measured, err
	}
	maps.DeleteFunc(gaps, func(partition int32, _ time.Duration) bool {
		return before[partition] != after[partition] || strings.HasSuffix(before[partition], "-0")
	})
	if measured.restart = longest(gaps); len(gaps) == 0 {
		return measured, errors.New("every partition has moved")
	}

	gaps, err = p.gapsDuring(ctx, func() error { follower.Kill(); return nil })
	measured.death = longest(gaps)
	return measured, err
}

func longest(gaps map[int32]time.Duration) (millis float64) {
	for _, gap := range gaps {
		millis = max(millis, gap.Seconds()*1000)
	}
	return millis
}

// awaitOwners returns each partition's consumer by its client ID, once every task has its share.
func awaitOwners(ctx context.Context, kafka *testbed.Kafka, group string) (owners map[int32]string, err error) {
	err = testbed.WaitFor(ctx, func() error {
		return kafka.Admin(func(admin *kadm.Client) error {
			members, err := testbed.GroupMembers(ctx, admin, group)
			owners = make(map[int32]string)
			for _, member := range members[group] {
				if len(member.Partitions.Sorted()) == 1 && len(member.Partitions.Sorted()[0].Partitions) == pulsePartitions/pauseTasks {
					member.Partitions.Each(func(_ string, partition int32) { owners[partition] = member.ClientID })
				}
			}
			if err == nil && len(owners) < pulsePartitions {
				err = fmt.Errorf("the partitions are not shared out: %v", owners)
			}
			return err
		})
	})
	return owners, err
}
