package opensearch

import (
	"bytes"
	"context"
	"strconv"

	"github.com/lockstep/lockstep/connect"
)

var _ connect.Overwriter = (*connector)(nil)

// Overwrites is false for a data stream, which takes no second write of an ID, and forgets it at a rollover.
func (c *connector) Overwrites(want connect.Guarantee) bool {
	s, err := c.chooseStrategy(want)
	return err == nil && s.Name == documentID.Name && !c.resources.streams()
}

// replaceDamaged follows findReplays. A repaired record that still has a conflict has met a version of no record,
// such as a manual edit's. It is written again under that version, since OpenSearch takes no lower one.
func (t *task) replaceDamaged(ctx context.Context, b *bulk, batch *connect.Batch) error {
	isDamaged := func(i int) bool {
		return b.outcomes[i].verdict == conflicting && batch.Records[i].Origin.Past == connect.Damaged
	}
	var again *bulk
	for _, it := range b.items {
		if !isDamaged(it.record) {
			continue
		}
		stored, known := b.outcomes[it.record].storedRank()
		if !known {
			continue
		}
		if again == nil {
			again = newBulk(len(b.outcomes))
			again.holdsLease = b.holdsLease
		}
		again.repeatAs(b, it, batch.Records[it.record].Origin.Rank(), stored)
	}
	if again != nil {
		defer again.release()
		if err := t.sendAgain(ctx, b, again); err != nil {
			return err
		}
	}
	for i := range b.outcomes {
		if isDamaged(i) {
			b.outcomes[i].verdict = replayed // A repair must not stop the task. The next audit shows the document.
		}
	}
	return nil
}

// repeatAs adds another bulk's item, with a higher version than its own, which replaces a document that has that.
func (b *bulk) repeatAs(from *bulk, it item, own, stored connect.Rank) {
	lines := bytes.Replace(from.body[it.start:it.end],
		strconv.AppendInt([]byte(externalVersion), int64(own), 10), strconv.AppendInt([]byte(externalOrEqualVersion), int64(stored), 10), 1)
	it.start, b.body = len(b.body), append(b.body, lines...)
	it.end = len(b.body)
	b.items = append(b.items, it)
}
