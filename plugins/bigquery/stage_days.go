package bigquery

import (
	"maps"

	"github.com/lockstep/lockstep/connect"
)

// maxJobPartitions is how many partitions BigQuery lets one job change.
const maxJobPartitions = 4000

// stageDays has the days that a stage's rows go to by their timestamps, for each table.
type stageDays map[tableID]map[day]bool

// admit adds a batch's days, or returns [connect.ErrStageFull] if a table's job could not take them all.
func (s stageDays) admit(rows *rowBatch) error {
	added := make(stageDays)
	for _, set := range rows.sets {
		id := set.table.id
		days := make(map[day]bool)
		for _, record := range set.records {
			if d := dayOf(rows.batch.Records[record].Timestamp); !s[id][d] {
				days[d] = true
			}
		}
		if added[id] = days; len(s[id])+len(days) > maxJobPartitions {
			return connect.ErrStageFull
		}
	}
	for id, days := range added {
		if s[id] == nil {
			s[id] = days
		} else {
			maps.Copy(s[id], days)
		}
	}
	return nil
}
