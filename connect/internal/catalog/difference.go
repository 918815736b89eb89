package catalog

import (
	"fmt"
	"maps"
	"slices"
)

// Difference is a key that two configs do not share, with its passwords hidden. Nil stands for a key that is not set.
type Difference struct {
	Key  string  `json:"key"`
	From *string `json:"from"`
	To   *string `json:"to"`
}

// Differences returns what storing an edit would change, by key. Stored is nil for a new connector.
func (e *Edit) Differences(stored map[string]string) ([]Difference, error) {
	if refused := slices.Sorted(maps.Keys(e.refused)); len(refused) > 0 {
		return nil, fmt.Errorf("%s: %w", refused[0], e.refused[refused[0]])
	}
	shown := func(config map[string]string, key string) *string {
		if value, set := config[key]; set {
			return new(e.keys.hide(key, value))
		}
		return nil
	}
	differences := []Difference{}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(e.Config))))) {
		from, had := stored[key]
		if to, has := e.Config[key]; from != to || had != has {
			differences = append(differences, Difference{key, shown(stored, key), shown(e.Config, key)})
		}
	}
	return differences, nil
}
