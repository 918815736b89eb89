package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/internal/catalog"
	"github.com/lockstep/lockstep/connect/internal/kafka"
	"github.com/lockstep/lockstep/connect/internal/task"
	"github.com/lockstep/lockstep/connect/internal/watch"
)

const loggedBytes = 1024

// Site is where a record failed. Java calls it the stage, and dead letters have it in a header of that name.
type Site string

// The sites besides the converters.
const (
	AtTransform Site = "TRANSFORMATION"
	AtPut       Site = "TASK_PUT"
	AtProduce   Site = "KAFKA_PRODUCE"
)

var converterSites = map[connect.Role]Site{
	connect.RoleKey: "KEY_CONVERTER", connect.RoleValue: "VALUE_CONVERTER", connect.RoleHeader: "HEADER_CONVERTER",
}

// Fault is why one record cannot be delivered.
type Fault struct {
	Site Site
	// Class is that of the plugin to blame.
	Class string
	Err   error
	// Raw is a sink's record, and Outgoing a source's.
	Raw      Consumed
	Outgoing *kafka.Message
	// Pass is that in which a sink has read the record, as its history counts them.
	Pass int32
	// Unkept is the task's failure if the dead-letter queue refuses the record.
	Unkept error
	// stops says that the record fails the task.
	stops bool
}

// Cause returns the fault's error, within a [*connect.DecodeError] if a converter is to blame.
func (f *Fault) Cause() error {
	for role, site := range converterSites {
		if f.Site == site {
			return &connect.DecodeError{Role: role, Err: f.Err}
		}
	}
	return f.Err
}

// Detached returns the fault with an error that refers to none of its batch's memory.
func (f *Fault) Detached() Fault {
	d := *f
	d.Err = errors.New(strings.Clone(f.Err.Error()))
	switch {
	case connect.IsLasting(f.Err):
		d.Err = connect.Lasting(d.Err)
	case connect.IsPassing(f.Err):
		d.Err = connect.Retriable(d.Err)
	}
	return d
}

// record returns what a dead letter is made of.
func (f *Fault) record() *kafka.Record {
	if f.Outgoing != nil {
		return &f.Outgoing.Record
	}
	return f.Raw.Record
}

func (f *Fault) place() string {
	if f.Outgoing != nil {
		return "a record for topic " + f.Outgoing.Topic
	}
	return f.Raw.Origin().String()
}

func (f *Fault) String() string {
	return fmt.Sprintf("%s failed at %s (%s): %v", f.place(), f.Site, f.Class, f.Err)
}

// FaultHandler applies a connector's errors.* settings. It is safe for concurrent use.
type FaultHandler struct {
	task *task.Task
	// deadLetters is nil when there is no such topic.
	deadLetters DeadLetters
}

// DeadLetters keeps bad records. It is safe for concurrent use.
type DeadLetters interface {
	// Send returns nil once each record is kept, or has its fault's Unkept set.
	Send(ctx context.Context, faults []Fault) error
	Close()
}

// NewFaultHandler returns a handler that sends bad records to deadLetters, unless that is nil.
func NewFaultHandler(t *task.Task, deadLetters DeadLetters) *FaultHandler {
	return &FaultHandler{t, deadLetters}
}

// OpenFaultHandler returns a handler with the dead-letter topic that the config names, if any.
func OpenFaultHandler(ctx context.Context, t *task.Task) (*FaultHandler, error) {
	if t.Definition.Errors.DeadLetterTopic == "" {
		return NewFaultHandler(t, nil), nil
	}
	topic, err := openDeadLetterTopic(ctx, t)
	if err != nil {
		return nil, err
	}
	return NewFaultHandler(t, topic), nil
}

// Close releases the dead-letter queue.
func (h *FaultHandler) Close() {
	if h.deadLetters != nil {
		h.deadLetters.Close()
	}
}

// Handle returns nil once the faults are tolerated and their dead letters are in
// Kafka. Only then may the position pass them.
func (h *FaultHandler) Handle(ctx context.Context, faults []Fault) error {
	if err := Misconfiguration(faults); err != nil {
		return err
	}
	if i := slices.IndexFunc(faults, func(f Fault) bool { return !h.Tolerates(&f) }); i >= 0 {
		// As in Java, the record that ends the task is still reported.
		faults = faults[:i+1]
		faults[i].stops = true
	}
	if err := h.Report(ctx, faults); err != nil {
		return err
	}
	for i := range faults {
		switch f := &faults[i]; {
		case f.Unkept != nil:
			return f.Unkept
		case !h.Tolerates(f):
			return h.intolerable(f)
		}
		h.task.Counters.Add(task.CountSkipped, 1)
	}
	return nil
}

// Misconfiguration returns an error if no record is to blame for one of the faults.
func Misconfiguration(faults []Fault) error {
	for i := range faults {
		if f := &faults[i]; errors.Is(f.Err, connect.ErrMisconfigured) {
			// Not wrapped: whatever the cause was, it is final now.
			return errors.New(f.String())
		}
	}
	return nil
}

// Tolerates reports whether the record may be skipped.
func (h *FaultHandler) Tolerates(f *Fault) bool {
	return h.task.Definition.Errors.Tolerance == catalog.TolerateAll && !connect.IsLasting(f.Err)
}

// Report counts and logs the faults, and sends their dead letters. It marks those whose letter is refused.
func (h *FaultHandler) Report(ctx context.Context, faults []Fault) error {
	if len(faults) == 0 {
		return nil
	}
	h.task.Counters.Add(task.CountBad, int64(len(faults)))
	// A cause may quote the record, so it is shown only where it is logged.
	if last := &faults[len(faults)-1]; !h.task.Definition.Errors.Log {
		watch.Note(ctx, fmt.Sprintf("%s failed at %s (%s); errors.log.enable would show why", last.place(), last.Site, last.Class))
	} else {
		watch.Note(ctx, last.String())
		h.task.Counters.Add(task.CountLogged, int64(len(faults)))
		for i := range faults {
			h.log(&faults[i])
		}
	}
	if h.deadLetters == nil {
		return nil
	}
	if err := h.deadLetters.Send(ctx, faults); err != nil {
		return err
	}
	for i := range faults {
		if faults[i].Unkept == nil {
			h.task.Counters.Add(task.CountDeadLettered, 1)
		}
	}
	return nil
}

func (h *FaultHandler) log(f *Fault) {
	log := h.task.Log
	if h.task.Definition.Errors.LogRecords {
		log = log.With("key", string(head(f.record().Key, loggedBytes)), "value", string(head(f.record().Value, loggedBytes)))
	}
	log.Error("bad record", "record", f.place(), "stage", f.Site, "class", f.Class, "error", f.Err)
}

func head(b []byte, n int) []byte { return b[:min(len(b), n)] }

// intolerable starts with Java's words, which alerts match on. It does not wrap the cause: the task has done with retries.
func (h *FaultHandler) intolerable(f *Fault) error {
	text := "Tolerance exceeded in error handler: " + f.String()
	switch d := h.task.Definition; {
	case connect.IsLasting(f.Err):
		if d.Errors.Tolerance == catalog.TolerateAll {
			text += "\nSuch a record stops the task, whatever errors.tolerance says."
		}
	case connect.IsPassing(f.Err):
		return errors.New(text)
	case d.Plugin.Kind == catalog.Source:
		// A source stores one offset for each poll, so no offset passes just this record.
		text += "\nMend the record or the config, and run: " + task.Command("restart", d.Name)
	}
	return connect.Lasting(errors.New(text))
}
