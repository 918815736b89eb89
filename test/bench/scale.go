package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	growth = 10
	// tightBuffer is a record.buffer.bytes that a backlog would soon fill.
	tightBuffer = "16777216"
)

// scaleFigures are of a whole run, from the connector's creation.
type scaleFigures struct{ millis, peakMB float64 }

// measureScale grows one dimension at a time of the BigQuery pipeline, in which each topic has a table.
func measureScale(ctx context.Context, bed *testbed.Bed, contenders []contender, opts options) (string, error) {
	base := bigQuery
	base.records, base.topics, base.partitions = int(300_000*opts.Scale), 5, partitions
	base.worker = base.worker.With(testbed.Properties{"record.buffer.bytes": tightBuffer})
	rows := [][]string{{"Grown", "Records", "Tables", "Partitions", "Time, ms", "Growth", "Peak RSS, MB"}, {"---", "---:", "---:", "---:", "---:", "---:", "---:"}}
	var baseMillis float64
	for _, step := range []struct {
		name string
		grow func(*pipeline)
	}{
		{"Nothing", func(*pipeline) {}},
		{"Records", func(p *pipeline) { p.records *= growth }},
		{"Partitions", func(p *pipeline) { p.partitions *= growth }},
		{"Tables", func(p *pipeline) { p.topics *= growth }},
	} {
		p := base
		step.grow(&p)
		rounds, err := p.timeWholeRuns(ctx, bed, contenders[0], opts.Rounds)
		if err != nil {
			return "", fmt.Errorf("%s grown: %w", step.name, err)
		}
		log.Printf("%s grown: %.0f ms and MB", step.name, rounds)
		millis := medianOf(rounds, func(f scaleFigures) float64 { return f.millis })
		if baseMillis == 0 {
			baseMillis = millis
		}
		verdict := fmt.Sprintf("%.1f×", millis/baseMillis)
		if millis > growth*baseMillis {
			verdict += ": **missed**"
		}
		rows = append(rows, []string{
			step.name, grouped(float64(p.records)), fmt.Sprint(p.topics), fmt.Sprint(p.topics * p.partitions),
			grouped(millis), verdict, grouped(medianOf(rounds, func(f scaleFigures) float64 { return f.peakMB })),
		})
	}
	return table("Ten times as much into the Storage Write endpoint, which may take ten times as long, with 16 MiB for records", rows), nil
}

func (p pipeline) timeWholeRuns(ctx context.Context, bed *testbed.Bed, c contender, rounds int) (all []scaleFigures, err error) {
	input, remove, err := p.prepare(ctx, bed)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	for range rounds {
		if err := p.attend(ctx, heat{bed, c.name, input, p.records}, c, func(m meter) error {
			began := time.Now()
			end, err := m.sampleAt(ctx, p.records)
			if err != nil {
				return err
			}
			_, peakBytes, err := m.usage()
			all = append(all, scaleFigures{end.at.Sub(began).Seconds() * 1000, float64(peakBytes) / 1e6})
			return err
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}
