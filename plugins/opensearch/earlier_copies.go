package opensearch

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// earlierCopy is a document with an ID that a record may have been given before.
type earlierCopy struct {
	hit
	// record is a position in the batch.
	record int
	// idTopic is the first part of the ID. unrivalled says that no other topic's IDs begin with it.
	idTopic    string
	unrivalled bool
	// proven says that the document is this record's.
	proven bool
}

// findEarlierCopies looks for the records of a lot that may have been sent, under IDs built from each of the given topics.
func (t *task) findEarlierCopies(ctx context.Context, batch *connect.Batch, l *lot, topics []string) ([]earlierCopy, error) {
	candidates := possibleCopies(batch, l.records, topics)
	if len(candidates) == 0 {
		return nil, nil
	}
	found, err := t.lookUp(ctx, l.target, addressesOf(candidates))
	if err != nil {
		return nil, err
	}
	return t.judgeCopies(ctx, batch, l.target, candidates, found)
}

// possibleCopies returns copies that have no more of a document than its ID.
func possibleCopies(batch *connect.Batch, records []int, topics []string) (candidates []earlierCopy) {
	for _, i := range records {
		origin := batch.Records[i].Origin
		if origin.Past == connect.Unsent {
			continue
		}
		for _, topic := range topics {
			c := earlierCopy{record: i, idTopic: topic, unrivalled: true}
			c.ID = new(positionIDs).of(topic, origin)
			candidates = append(candidates, c)
		}
	}
	return candidates
}

func addressesOf(candidates []earlierCopy) []address {
	addresses := make([]address, len(candidates))
	for i, c := range candidates {
		addresses[i].ID = c.ID
	}
	return addresses
}

// judgeCopies returns those of one lot's possible copies that were found.
func (t *task) judgeCopies(ctx context.Context, batch *connect.Batch, to *target, candidates []earlierCopy, found map[string][]hit) ([]earlierCopy, error) {
	if !slices.ContainsFunc(candidates, func(c earlierCopy) bool { return len(found[c.ID]) > 0 }) {
		return nil, nil
	}
	if _, err := t.fieldsOf(ctx, to); err != nil {
		return nil, err
	}
	var copies []earlierCopy
	for _, c := range candidates {
		for _, c.hit = range found[c.ID] {
			c.proven = c.covers(t.proofOf(ctx, to, &batch.Records[c.record]))
			copies = append(copies, c)
		}
	}
	if err := t.hearRivals(ctx, batch, to, copies); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(copies, func(c earlierCopy) bool { return !c.proven && c.idTopic != to.idTopic }); i >= 0 {
		t.env.Log.Warn("documents have IDs that records may have had before, and are not provably theirs",
			"index", copies[i].Index, "id", copies[i].ID, "record", batch.Records[copies[i].record].Origin.String())
	}
	return copies, nil
}

// proofOf returns what a record's document has, whichever connector wrote it.
func (t *task) proofOf(ctx context.Context, to *target, record *connect.Record) []byte {
	document := t.documentOf(ctx, to, record)
	if t.config.dialect == confluent && t.config.resources.streams() {
		return withoutTime(document)
	}
	return document
}

// hearRivals marks a copy as unproven if its ID has a renamed topic in it, and it also matches
// the record at the same partition and offset in another topic that is renamed to the same name.
func (t *task) hearRivals(ctx context.Context, batch *connect.Batch, to *target, copies []earlierCopy) error {
	contested := make(map[int64][]*earlierCopy)
	var within connect.OffsetRange
	for i := range copies {
		if c := &copies[i]; c.idTopic != to.route.origin {
			origin := batch.Records[c.record].Origin
			if len(contested) == 0 {
				within = connect.OffsetRange{TopicPartition: origin.TopicPartition, Start: origin.Offset}
			}
			contested[origin.Offset], within.End = append(contested[origin.Offset], c), origin.Offset+1
		}
	}
	if len(contested) == 0 {
		return nil
	}
	rivals, err := t.rivalsOf(ctx, within.TopicPartition)
	if err != nil || len(rivals) == 0 {
		return err
	}
	for i := range copies {
		copies[i].unrivalled = copies[i].idTopic == to.route.origin
	}
	for _, within.TopicPartition = range rivals {
		err := batch.Read(ctx, within, func(rival *connect.Record, kept bool) error {
			for _, c := range contested[rival.Origin.Offset] {
				c.proven = c.proven && (!kept || rival.Topic != to.route.topic || !c.covers(t.proofOf(ctx, to, rival)))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rivalsOf returns the partitions of the same number, in the topics that get the same new name or, if this topic keeps its name, keep theirs.
func (t *task) rivalsOf(ctx context.Context, p *connect.TopicPartition) (rivals []*connect.TopicPartition, err error) {
	own, others, err := t.routesBeside(ctx, p.Topic)
	for _, other := range others {
		if (other.Renamed == own.Renamed || other.Renamed == other.Topic && own.Renamed == own.Topic) && int(p.Partition) < len(other.Partitions) {
			rivals = append(rivals, other.Partitions[p.Partition])
		}
	}
	return rivals, err
}
