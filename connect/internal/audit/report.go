package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

// Report is the result of an audit. Its JSON form is that of `worker audit --json`.
type Report struct {
	Connector string  `json:"connector"`
	Strategy  string  `json:"strategy"`
	Guarantee string  `json:"guarantee"`
	Verdict   Verdict `json:"verdict"`

	// Time is when it began, and Ranges are the offsets that it covers.
	Time   time.Time `json:"time"`
	Ranges []Range   `json:"ranges"`

	// Records counts those read. Each is either judged or in NotJudged.
	Records int64    `json:"records"`
	Judged  int64    `json:"judged"`
	Rows    int64    `json:"rows"`
	Places  []string `json:"places"`

	// These count rows.
	Missing Tally `json:"missing"`
	Doubled Tally `json:"doubled"`
	Stale   Tally `json:"stale"`

	// Undelivered counts the committed records that are dead-lettered, skipped or bad, and Backlog the covered ones that are not committed.
	Undelivered int64 `json:"undelivered"`
	Backlog     int64 `json:"backlog"`
	// Outrun says that retention has removed records which the connector had not committed.
	Outrun   bool      `json:"outrun"`
	Failures []Failure `json:"failures"`
	Repair   Repair    `json:"repair"`

	NotJudged []Omission `json:"not_judged"`
	Notes     []string   `json:"notes"`

	skipped [len(reasons)]Tally
	conceal func(string) string
}

// Range is the offsets of one partition from Start up to, but not including, End.
type Range struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     int64  `json:"start"`
	End       int64  `json:"end"`
	Committed int64  `json:"committed"`
}

// Failure is that of a task, or else of the connector.
type Failure struct {
	Task  *int   `json:"task,omitempty"`
	Cause string `json:"cause"`
}

// Verdict sums up a [Report].
type Verdict string

// The verdicts.
const (
	Passed Verdict = "passed"
	Failed Verdict = "failed"
	// Inconclusive means that nothing was found, and that this shows nothing.
	Inconclusive Verdict = "inconclusive"
)

// Tally is a count, and the first few of what it counts.
type Tally struct {
	Count    int64     `json:"count"`
	Examples []Example `json:"examples"`

	room int
}

// Example is a record or a row.
type Example struct {
	*Position
	// Key is the record's, and Row what the destination knows the row by.
	Key    string `json:"key,omitempty"`
	Place  string `json:"place,omitempty"`
	Row    string `json:"row,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Position is where a record is in Kafka.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Omission is the records or rows that were not judged for one reason.
type Omission struct {
	Reason string `json:"reason"`
	// Unit is "record" or "row".
	Unit string `json:"unit"`
	Why  string `json:"why"`
	Tally
}

// reason is why a record or a row is not judged.
type reason uint8

const (
	certain reason = iota
	inFlight
	tooOld
	filtered
	passedOver
	deadLettered
	skipped
	refused
	unreadable
	overtaken
	outranked
	unordered
	unmatched
)

var reasons = [...]Omission{
	inFlight:     {Reason: "in_flight", Why: "in flight: the connector had not committed them when they were read"},
	tooOld:       {Reason: "before_since", Why: "from before --since"},
	filtered:     {Reason: "filtered", Why: "dropped by a transform"},
	passedOver:   {Reason: "passed_over", Why: "passed over by the sink's settings, such as tombstones that delete nothing"},
	deadLettered: {Reason: "dead_lettered", Why: "in the dead-letter queue"},
	skipped:      {Reason: "skipped", Why: "bad, and skipped by a user without a dead letter"},
	refused:      {Reason: "bad", Why: "bad, and not in a dead-letter queue: the connector skips such records"},
	unreadable:   {Reason: "unreadable", Why: "bad now, though the connector committed them as good: a config, schema or table has changed"},
	overtaken:    {Reason: "overtaken", Why: "followed by a record of their key that is itself not judged"},
	outranked:    {Reason: "outranked", Why: "outranked by a stored version that the topic does not hold"},
	unordered:    {Reason: "unordered", Why: "of a key that is in several partitions or topics, where nothing says which record came last"},
	unmatched:    {Reason: "unmatched", Unit: "row", Why: "without a record: others wrote them, or retention or compaction removed theirs"},
}

// skipExamples is how many examples an omission has at most.
const skipExamples = 3

func newReport(examples int, conceal func(string) string) *Report {
	r := &Report{Ranges: []Range{}, Failures: []Failure{}, Places: []string{}, NotJudged: []Omission{}, Notes: []string{}, conceal: conceal}
	for _, t := range []*Tally{&r.Missing, &r.Doubled, &r.Stale} {
		*t = Tally{Examples: []Example{}, room: examples}
	}
	for why := range r.skipped {
		r.skipped[why] = Tally{Examples: []Example{}, room: min(examples, skipExamples)}
	}
	return r
}

func (t *Tally) add(n int64, example Example) {
	if t.Count += n; len(t.Examples) < t.room {
		t.Examples = append(t.Examples, example)
	}
}

func (r *Report) skip(why reason, n int64, example Example) { r.skipped[why].add(n, example) }

const maxNotes = 50

func (r *Report) note(sentence string) {
	if len(r.Notes) <= maxNotes && !slices.Contains(r.Notes, sentence) {
		if len(r.Notes) == maxNotes {
			sentence = "Further notes are left out."
		}
		r.Notes = append(r.Notes, sentence)
	}
}

func (r *Report) finish() {
	r.sanitize()
	for why, tally := range r.skipped {
		if omission := reasons[why]; tally.Count > 0 {
			if omission.Tally = tally; omission.Unit == "" {
				omission.Unit = "record"
			}
			r.NotJudged = append(r.NotJudged, omission)
		}
	}
	r.Undelivered = r.omitted(deadLettered) + r.omitted(skipped) + r.omitted(refused)
	switch {
	case r.wrongRows()+r.Undelivered > 0 || len(r.Failures) > 0:
		r.Verdict = Failed
	case r.Judged == 0 || r.omitted(unreadable)+r.omitted(unordered)+r.Backlog > 0 || r.Outrun:
		r.Verdict = Inconclusive
	default:
		r.Verdict = Passed
	}
}

func (r *Report) wrongRows() int64 { return r.Missing.Count + r.Doubled.Count + r.Stale.Count }

// omitted also serves a report that was read from its JSON.
func (r *Report) omitted(why reason) int64 {
	if i := slices.IndexFunc(r.NotJudged, func(o Omission) bool { return o.Reason == reasons[why].Reason }); i >= 0 {
		return r.NotJudged[i].Count
	}
	return 0
}

// findings lists them, each with the command that helps.
func (r *Report) findings() string {
	found := []string{fmt.Sprintf("%d missing, %d doubled and %d stale", r.Missing.Count, r.Doubled.Count, r.Stale.Count)}
	if r.Repair.Write+r.Repair.Remove > 0 {
		found[0] += " (see --repair)"
	}
	if n := r.omitted(deadLettered); n > 0 {
		found = append(found, fmt.Sprintf("%s in the dead-letter queue (see %s)", quantity(n, "record"), task.Command("redeliver", r.Connector)))
	}
	if n := r.omitted(skipped) + r.omitted(refused); n > 0 {
		found = append(found, quantity(n, "bad record")+" in no queue (--since leaves old ones out)")
	}
	if len(r.Failures) > 0 {
		found = append(found, "a connector that has failed (see "+task.Command("status", r.Connector)+")")
	}
	if r.wrongRows() == 0 && len(found) > 1 {
		found = found[1:]
	}
	return strings.Join(found, "; ")
}

// ErrFindings is in the error of a report whose verdict is [Failed].
var ErrFindings = errors.New("the audit found")

// Err returns nil if the audit passed, and else why it did not.
func (r *Report) Err() error {
	switch n := r.omitted(unreadable); {
	case r.Verdict == Passed:
		return nil
	case r.Verdict == Failed:
		return fmt.Errorf("%w %s", ErrFindings, r.findings())
	case r.Outrun:
		return errors.New("the audit is inconclusive: retention has removed records that the connector had not committed")
	case n > 0:
		return fmt.Errorf("the audit is inconclusive: it could not read %s that the connector has committed", quantity(n, "record"))
	case r.Backlog > 0:
		return fmt.Errorf("the audit is inconclusive: the connector has yet to deliver %s; see %s, and --wait", quantity(r.Backlog, "record"), task.Command("status", r.Connector))
	case r.omitted(unordered) > 0:
		return errors.New("the audit is inconclusive: some keys have records in several partitions or topics, and may have a stale row")
	default:
		return fmt.Errorf("the audit is inconclusive: it read %s, and could judge none", quantity(r.Records, "record"))
	}
}

// quote shortens a text. It conceals first, since a secret that is cut in two would not be found.
func (r *Report) quote(text string, most int) string {
	if text = r.conceal(text); len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// sanitize rewrites all that comes from records or a config. JSON would garble a binary key, and lets some control characters through.
func (r *Report) sanitize() {
	rewrite := func(text string) string { return terminal.Printable(r.conceal(text)) }
	tallies := []Tally{r.Missing, r.Doubled, r.Stale}
	for _, tally := range append(tallies, r.skipped[:]...) {
		for i := range tally.Examples {
			x := &tally.Examples[i]
			x.Key, x.Row, x.Place, x.Detail = rewrite(x.Key), rewrite(x.Row), rewrite(x.Place), rewrite(x.Detail)
			if x.Position != nil {
				x.Topic = rewrite(x.Topic)
			}
		}
	}
	for i := range r.Ranges {
		r.Ranges[i].Topic = rewrite(r.Ranges[i].Topic)
	}
	for i := range r.Failures {
		r.Failures[i].Cause = rewrite(r.Failures[i].Cause)
	}
	for _, texts := range [][]string{r.Places, r.Notes} {
		for i := range texts {
			texts[i] = rewrite(texts[i])
		}
	}
}
