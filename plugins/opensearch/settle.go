package opensearch

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// settle applies the user's policies to the outcomes, and returns Write's result.
func (t *task) settle(b *bulk, batch *connect.Batch) error {
	t.reportConflicts(b, batch)

	var failures connect.RecordErrors
	for i, o := range b.outcomes {
		if o.verdict == settled || o.verdict == replayed || o.verdict == overtaken {
			continue
		}
		origin := batch.Records[i].Origin
		switch policy, key := t.policy(o.verdict); {
		case policy == behaviorIgnore || policy == behaviorWarn:
			t.drop(o, origin, policy)
		case o.verdict == stranded:
			failures = append(failures, connect.RecordError{Index: i, Err: connect.Lasting(fmt.Errorf("%w. %s", o.err, pastRollover))})
		case policy == behaviorFail && !t.env.HasDeadLetterQueue:
			// The error must be lasting, or errors.tolerance=all would drop the record.
			err := fmt.Errorf("%v was refused, and %s is fail: %w. %s", origin, key, o.err, t.wayOn(o.verdict))
			failures = append(failures, connect.RecordError{Index: i, Err: connect.Lasting(err)})
		default:
			failures = append(failures, connect.RecordError{Index: i, Err: o.err})
		}
	}
	return failures.OrNil()
}

const (
	withoutVersions = "external.version.enabled=false, which is at least once"
	pastRollover    = "To store the record, delete that document and restart the task. To let a key have a document in each index, set " + withoutVersions
)

func (t *task) wayOn(v verdict) string {
	switch {
	case v != conflicting:
		return "To store the record, mend the mapping or the config, and restart the task"
	case t.config.resources.streams():
		return "A data stream takes one document for each ID. To store every record, set key.ignore=true"
	default:
		return "No record of this partition accounts for that version. To store the record, POST /lockstep/connectors/" +
			url.PathEscape(t.env.Connector) + "/continue; or delete the document, wait for index.gc_deletes, " +
			"and restart the task. To have records always replace what others write, set " + withoutVersions
	}
}

// policy returns what to do with a record, and the key that says so, if one does.
func (t *task) policy(v verdict) (behavior, string) {
	switch {
	case (v == malformed || v == invalid) && t.config.dialect.reportsDrops && t.env.HasDeadLetterQueue:
		return behaviorReport, ""
	case v == malformed:
		return t.config.onMalformed, keyOnMalformed
	case v == conflicting:
		return t.config.onConflict, keyOnConflict
	case v == invalid && t.config.dropInvalid:
		return behaviorWarn, keyDropInvalid
	default:
		return behaviorReport, ""
	}
}

func (t *task) drop(o outcome, origin connect.Origin, policy behavior) {
	if o.verdict == conflicting {
		return // reportConflicts has counted and logged it
	}
	counter := "malformed_documents_dropped"
	if o.verdict == invalid {
		counter = "invalid_records_dropped"
	}
	t.env.Count(counter, 1)
	if policy == behaviorWarn {
		t.env.Log.Warn("dropped a record", "record", origin.String(), "error", o.err)
	}
}

// reportConflicts logs one line for a batch, because conflicts come in runs of thousands.
func (t *task) reportConflicts(b *bulk, batch *connect.Batch) {
	if n, first := b.count(replayed); n > 0 {
		t.env.Count("replayed_records", n)
		t.env.Count(connect.DuplicatesAvoided, n)
		if t.config.onConflict == behaviorWarn {
			t.env.Log.Warn("records were already stored, or later ones of their key were",
				"records", n, "first", batch.Records[first].Origin.String())
		}
	}
	if n, _ := b.count(overtaken); n > 0 {
		t.env.Count("overtaken_records", n)
	}
	if n, first := b.count(conflicting); n > 0 {
		t.env.Count("version_conflicts", n)
		t.env.Log.Warn("records were not stored: another writer has left the same or a higher version of their documents",
			"records", n, "first", batch.Records[first].Origin.String(), "error", b.outcomes[first].err)
	}
}

// count returns how many records have a verdict, and the first of them.
func (b *bulk) count(v verdict) (n int64, first int) {
	for i, o := range slices.Backward(b.outcomes) {
		if o.verdict == v {
			n, first = n+1, i
		}
	}
	return n, first
}
