package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/connect/internal/kafka"
)

// UnitStatus is how one unit is doing.
type UnitStatus struct {
	Unit
	Status
}

// LookUpStatuses reads a status topic once, for a connector and its tasks. Unlike [Open], it creates nothing.
func LookUpStatuses(ctx context.Context, client *kafka.Client, topic, name string) ([]UnitStatus, error) {
	s := &Statuses{known: make(map[Unit]Status)}
	held, err := client.Held(ctx, kafka.Subscription{Topics: []string{topic}}, kafka.ReadUncommitted)
	for i := 0; i < len(held) && err == nil; i++ {
		err = client.Scan(ctx, lookUpFetch(kafka.ReadUncommitted), held[i], func(r *kafka.Record) error {
			if unit, err := parseStatusKey(string(r.Key)); err == nil && unit.Connector == name {
				_ = s.applyUnit(unit, r) // A worker skips what it cannot read, too.
			}
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read topic %s: %w", topic, err)
	}
	var statuses []UnitStatus
	for unit, status := range s.known {
		statuses = append(statuses, UnitStatus{unit, status})
	}
	slices.SortFunc(statuses, func(a, b UnitStatus) int { return a.Compare(b.Unit) })
	return statuses, nil
}
