package opensearch

import (
	"slices"

	"github.com/lockstep/lockstep/connect"
)

// lot is the records of a batch that one partition has for one target.
type lot struct {
	target *target
	connect.OffsetRange
	// records holds positions in the batch, in offset order.
	records []int
}

// lots leaves out the records that have nowhere to go.
func (t *task) lots(batch *connect.Batch) []*lot {
	type key struct {
		partition *connect.TopicPartition
		topic     string
	}
	var lots []*lot
	var last key
	var l *lot
	byKey := make(map[key]*lot)
	for i := range batch.Records {
		record := &batch.Records[i]
		if k := (key{record.Origin.TopicPartition, record.Topic}); k != last {
			if last, l = k, byKey[k]; l == nil {
				l = &lot{target: t.targets.of(record), OffsetRange: rangeOf(batch, record.Origin)}
				byKey[k], lots = l, append(lots, l)
			}
		}
		l.records = append(l.records, i)
	}
	return slices.DeleteFunc(lots, func(l *lot) bool { return l.target.invalid != nil })
}

func rangeOf(batch *connect.Batch, origin connect.Origin) connect.OffsetRange {
	within := connect.OffsetRange{TopicPartition: origin.TopicPartition}
	for _, r := range batch.Ranges {
		if r.Topic == origin.Topic && r.Partition == origin.Partition {
			within.Start, within.End = r.Start, r.End
		}
	}
	return within
}
