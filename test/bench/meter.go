package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	// A worker is asked for its status only when records stop arriving, so that
	// answering is not part of what is measured.
	stallSuspicion = 2 * time.Second
	stallLimit     = 2 * time.Minute
)

// figures are what one run measures.
type figures struct {
	recordsPerSecond    float64
	recordsPerCPUSecond float64
	peakMB              float64
	readyMillis         float64
}

func (f figures) String() string {
	return fmt.Sprintf("%s records/s, %s records/CPU-s, %s MB, ready in %s ms",
		grouped(f.recordsPerSecond), grouped(f.recordsPerCPUSecond), grouped(f.peakMB), grouped(f.readyMillis))
}

// A meter watches a worker and its destination from outside.
type meter struct {
	worker *testbed.Worker
	// connector is empty for a peer that has no status to ask for.
	connector string
	sink      destination
	profiles  string
}

type sample struct {
	at         time.Time
	received   int
	cpuSeconds float64
}

// measure takes its rates over the second half of the records, when a JVM is warm.
func (m meter) measure(ctx context.Context, records int) (figures, error) {
	half, err := m.sampleAt(ctx, records/2)
	if err != nil {
		return figures{}, err
	}
	defer m.profile(ctx)()
	end, err := m.sampleAt(ctx, records)
	if err != nil {
		return figures{}, err
	}
	// A bulk that timed out and was sent again has been received twice. What is
	// still missing then has to arrive too, and the repeats earn nothing.
	for {
		stored, err := m.sink.stored(ctx)
		if err != nil {
			return figures{}, err
		}
		if stored > records {
			return figures{}, fmt.Errorf("the destination has %d records, not %d", stored, records)
		}
		if stored == records {
			break
		}
		if end, err = m.sampleAt(ctx, end.received+1); err != nil {
			return figures{}, fmt.Errorf("the destination has %d records of %d: %w", stored, records, err)
		}
	}
	_, peakBytes, err := m.usage()
	if err != nil {
		return figures{}, err
	}
	measured, err := rates(half, end, records)
	measured.peakMB, measured.readyMillis = float64(peakBytes)/1e6, m.worker.StartupTime().Seconds()*1000
	return measured, err
}

// usage adds up the worker and its Java host, if it has one.
func (m meter) usage() (cpuSeconds float64, peakBytes uint64, _ error) {
	for _, pid := range append(m.worker.Children(), m.worker.PID()) {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, 0, err
		}
		stat, statErr := process.Stat()
		status, statusErr := process.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return 0, 0, err
		}
		cpuSeconds, peakBytes = cpuSeconds+stat.CPUTime(), peakBytes+status.VmHWM
	}
	return cpuSeconds, peakBytes, nil
}

func rates(half, end sample, records int) (figures, error) {
	if end.received == half.received || end.cpuSeconds == half.cpuSeconds {
		return figures{}, errors.New("the run was too short to measure: use more records")
	}
	moved := float64(records - half.received)
	return figures{recordsPerSecond: moved / end.at.Sub(half.at).Seconds(), recordsPerCPUSecond: moved / (end.cpuSeconds - half.cpuSeconds)}, nil
}

// sampleAt waits until the destination has received that many records.
func (m meter) sampleAt(ctx context.Context, records int) (sample, error) {
	poll := time.NewTicker(m.sink.pollInterval())
	defer poll.Stop()
	progress := sample{at: time.Now()}
	nextQuestion := progress.at.Add(stallSuspicion)
	for {
		received, err := m.sink.received(ctx)
		if err != nil {
			return sample{}, err
		}
		switch now := time.Now(); {
		case received >= records:
			cpuSeconds, _, err := m.usage()
			return sample{now, received, cpuSeconds}, err
		case received > progress.received:
			progress, nextQuestion = sample{at: now, received: received}, now.Add(stallSuspicion)
		case now.Sub(progress.at) > stallLimit:
			return sample{}, fmt.Errorf("stalled at %d records", received)
		case now.After(nextQuestion) && m.connector != "":
			if status, err := m.worker.Status(ctx, m.connector); err != nil || status.Failure() != nil {
				return sample{}, cmp.Or(err, status.Failure())
			}
			nextQuestion = now.Add(stallSuspicion)
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return sample{}, ctx.Err()
		}
	}
}
