package history

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// check refuses a lineage that no release writes, and that would crash a task.
func (l *Lineage) check() error {
	longestID := len(TopicID([16]byte{}))
	if len(l.TopicID) > longestID {
		return errors.New("its topic ID is too long")
	}
	for partition, losses := range l.Losses {
		if partition < 0 || len(losses) == 0 || slices.ContainsFunc(losses, func(loss Loss) bool { return !isLossCount(loss.Count) }) {
			return fmt.Errorf("the losses of partition %d are empty or out of range", partition)
		}
	}
	for i, r := range l.Remains {
		if len(r.TopicID) > longestID || !isLossCount(r.FirstLosses) || !isLossCount(r.LastLosses) {
			return fmt.Errorf("remains %d have too long a topic ID, or losses out of range", i)
		}
	}
	fewest := 1
	for i := range l.Segments {
		if err := l.Segments[i].check(fewest); err != nil {
			return fmt.Errorf("segment %d %w", i, err)
		}
		fewest = len(l.Segments[i].Start)
	}
	return nil
}

// isLossCount has the bound of the eras, since each loss takes one.
func isLossCount(n int32) bool { return n >= 0 && n <= math.MaxUint16 }

func (s *Segment) check(fewestPartitions int) error {
	switch partitions := len(s.Start); {
	case partitions < fewestPartitions:
		return errors.New("has no partitions, or fewer than the one before")
	case s.Calm != nil && len(s.Calm) < partitions:
		return errors.New("lacks a calm offset for some of its partitions")
	case !slices.IsSorted(s.Counts) || slices.ContainsFunc(s.Counts, func(n int) bool { return n < 1 || n > partitions }):
		return fmt.Errorf("has counts that do not rise from 1 to at most %d", partitions)
	}
	return nil
}
