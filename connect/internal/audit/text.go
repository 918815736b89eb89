package audit

import (
	"fmt"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// Text returns the report for a person. Nothing in it can steer a terminal.
func (r *Report) Text() string {
	var page terminal.Page
	examples := func(t Tally) {
		for _, example := range t.Examples {
			page.Line("    %s", example)
		}
	}

	page.Line("Connector %s (%s, %s), at %s", r.Connector, r.Strategy, r.Guarantee, r.Time.Format(time.RFC3339))
	for _, covered := range r.Ranges {
		page.Line("  %s", covered)
	}
	places := quantity(int64(len(r.Places)), "place")
	if n := len(r.Places); n > 0 && n <= 3 {
		places = strings.Join(r.Places, ", ")
	}
	page.Line("Judged %d of %s against %s of %s", r.Judged, quantity(r.Records, "record"), quantity(r.Rows, "row"), places)
	page.Line("")
	page.Line("Missing: %d", r.Missing.Count)
	examples(r.Missing)
	page.Line("Doubled: %d", r.Doubled.Count)
	examples(r.Doubled)
	page.Line("Stale:   %d", r.Stale.Count)
	examples(r.Stale)
	if r.Undelivered > 0 {
		page.Line("Dead-lettered, skipped or bad: %d", r.Undelivered)
	}
	if r.Backlog > 0 {
		page.Line("Not delivered yet: %d", r.Backlog)
	}
	for _, failure := range r.Failures {
		if failure.Task == nil {
			page.Line("The connector has failed: %s", failure.Cause)
		} else {
			page.Line("Task %d has failed: %s", *failure.Task, failure.Cause)
		}
	}
	r.Repair.describe(&page)

	if len(r.NotJudged) > 0 {
		page.Line("")
		page.Line("Not judged:")
	}
	for _, omission := range r.NotJudged {
		page.Line("  %s %s", quantity(omission.Count, omission.Unit), omission.Why)
		examples(omission.Tally)
	}
	if len(r.Notes) > 0 {
		page.Line("")
		page.Line("Notes:")
	}
	for _, note := range r.Notes {
		page.Line("  %s", note)
	}
	page.Line("")
	page.Line("Verdict: %s", r.Verdict)
	return page.String()
}

func (r *Repair) describe(page *terminal.Page) {
	if int64(r.Write+r.Remove+r.Unsure)+r.Later+r.Impossible > 0 {
		page.Line("")
		page.Line("A repair can write %s again, and remove %s.", quantity(int64(r.Write), "record"), quantity(int64(r.Remove), "row"))
	}
	if r.Unsure > 0 {
		page.Line("  It writes %d more only with --allow-doubles, since unmatched rows may be theirs in another form.", r.Unsure)
	}
	if r.Later > 0 {
		page.Line("  It leaves %s to the next repair.", quantity(r.Later, "finding"))
	}
	if r.Impossible > 0 {
		page.Line("  It has no safe way to mend %s.", quantity(r.Impossible, "finding"))
	}
}

func (r Range) String() string {
	text := fmt.Sprintf("topic %s, partition %d: ", r.Topic, r.Partition)
	switch {
	case r.End <= r.Start:
		return text + "no records"
	case r.Committed < r.End:
		return text + fmt.Sprintf("offsets %d to %d, committed before %d", r.Start, r.End-1, r.Committed)
	}
	return text + fmt.Sprintf("offsets %d to %d", r.Start, r.End-1)
}

func (x Example) String() string {
	var parts []string
	if x.Position != nil {
		parts = append(parts, fmt.Sprintf("topic %s, partition %d, offset %d", x.Topic, x.Partition, x.Offset))
	}
	if x.Key != "" {
		parts = append(parts, "key "+x.Key)
	}
	if x.Row != "" {
		parts = append(parts, "row "+x.Row+" of "+x.Place)
	} else if x.Place != "" {
		parts = append(parts, "a row of "+x.Place)
	}
	return strings.TrimSuffix(strings.Join(parts, ", ")+": "+x.Detail, ": ")
}

func quantity(n int64, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}
