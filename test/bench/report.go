package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/testbed"
)

// A metric is one row of the report.
type metric struct {
	title         string
	of            func(figures) float64
	lowerIsBetter bool
}

var metrics = []metric{
	{title: "Records per second", of: func(f figures) float64 { return f.recordsPerSecond }},
	{title: "Records per worker CPU-second", of: func(f figures) float64 { return f.recordsPerCPUSecond }},
	{title: "Peak RSS, MB", of: func(f figures) float64 { return f.peakMB }, lowerIsBetter: true},
	{title: "Time to ready, ms", of: func(f figures) float64 { return f.readyMillis }, lowerIsBetter: true},
}

var contenderTitles = map[contenderName]string{
	lockstep: "Lockstep", javaStock: "Java, stock", javaTuned: "Java, tuned",
	lockstepAgain: "Lockstep again", lockstepPlain: "At least once", lockstepNear: "Without the delay", fetchLoop: "Fetch loop",
	lockstepAiven: "Aiven's class", bento: "Bento",
}

func heading(rounds int, notes []string) string {
	method := fmt.Sprintf("%d cores, %s/%s, %s, Kafka %s, JDK %s. %d partitions, %d tasks, and unless a title says otherwise lz4 and JSON of %d B without its schema. "+
		"Rates cover the second half of each run. Each figure is the median of %d.",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), cmp.Or(os.Getenv(testbed.EnvKafkaVersion), testbed.KafkaVersion), testbed.JavaVersion,
		partitions, tasks, testbed.RecordSize, rounds)
	return strings.Join(append([]string{method}, notes...), "\n\n") + "\n"
}

// report renders a race as a Markdown table.
func report(p pipeline, results []result) string {
	compared := len(results) > 1 && slices.ContainsFunc(results, func(r result) bool { return r.contender == lockstep })
	judged := compared && p.targets != figures{}

	header := []string{"Figure"}
	for _, r := range results {
		header = append(header, contenderTitles[r.contender])
	}
	if compared && (p.java == noJava || p.without != "") {
		header = append(header, "Ratio")
	} else if compared {
		header = append(header, "Against the better Java")
	}
	if judged {
		header = append(header, "Target")
	}
	rows := [][]string{header, append([]string{"---"}, slices.Repeat([]string{"---:"}, len(header)-1)...)}

	for _, m := range metrics {
		if slices.ContainsFunc(results, func(r result) bool { return m.median(r) == 0 }) {
			continue
		}
		row := []string{m.title}
		for _, r := range results {
			row = append(row, grouped(m.median(r)))
		}
		if compared {
			row = append(row, m.ratio(m.advantage(results)))
		}
		if judged {
			row = append(row, m.verdict(m.of(p.targets), m.advantage(results)))
		}
		rows = append(rows, row)
	}

	return table(grouped(float64(p.records))+" records "+p.title, rows)
}

func table(title string, rows [][]string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n", title)
	for _, row := range rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

func (m metric) median(r result) float64 {
	return medianOf(r.rounds, m.of)
}

func medianOf[T any](samples []T, of func(T) float64) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, of(sample))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// advantage is how many times better Lockstep did than the best of the others.
func (m metric) advantage(results []result) float64 {
	var ours float64
	var others []float64
	for _, r := range results {
		if r.contender == lockstep {
			ours = m.median(r)
		} else {
			others = append(others, m.median(r))
		}
	}
	if m.lowerIsBetter {
		return slices.Min(others) / ours
	}
	return ours / slices.Max(others)
}

// ratio rounds down, so that a missed target never reads as met.
func (m metric) ratio(advantage float64) string {
	times := strconv.FormatFloat(math.Floor(advantage*100)/100, 'f', -1, 64)
	if m.lowerIsBetter {
		return "1/" + times
	}
	return times + "×"
}

func (m metric) verdict(target, advantage float64) string {
	switch {
	case target == 0:
		return "none"
	case advantage >= target:
		return m.ratio(target) + ": met"
	default:
		return m.ratio(target) + ": **missed**"
	}
}

// grouped rounds to a whole number and separates the thousands.
func grouped(value float64) string {
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
