package rebalance

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/lockstep/lockstep/connect/internal/store"
)

// ProtocolType is what Connect's groups are known by.
const ProtocolType = "connect"

// Protocol is a variant of Java's IncrementalCooperativeConnectProtocol.
type Protocol string

// The two have one encoding. Under Sessioned, workers sign their requests to each other.
const (
	Compatible Protocol = "compatible"
	Sessioned  Protocol = "sessioned"
)

func (p Protocol) version() int16 {
	if p == Sessioned {
		return 2
	}
	return 1
}

// connectorTask is the task number that stands for the connector itself.
const connectorTask = -1

var errMalformed = errors.New("it is not in Kafka Connect's encoding")

// Claim is what a worker says when it joins.
type Claim struct {
	URL string
	// ConfigOffset is how far it has read the config topic.
	ConfigOffset int64
	// Units are those that it runs, or has not finished stopping.
	Units []store.Unit
	// Plugins follow the fields that Java reads. They are nil for a worker that does not send them.
	Plugins *Plugins
}

// Plugins are the classes that a worker can run.
type Plugins struct {
	Native []string
	Host   Host
	// Java holds the versions of each class that a [Listed] host has.
	Java map[string][]string
}

// Host is what a worker knows of its Java host.
type Host int8

// The states of a host.
const (
	NoHost Host = iota
	// Unlisted is that of one which has not been started yet.
	Unlisted
	// Listed is also that of one which could not start, and so has no classes.
	Listed
)

// pluginsMark tells them from whatever a later Java may put in their place.
const pluginsMark = "lockstep-plugins-1"

func (p *Plugins) appendTo(dst []byte) []byte {
	if p == nil {
		return dst
	}
	dst = appendStrings(kbin.AppendInt8(kbin.AppendString(dst, pluginsMark), int8(p.Host)), p.Native)
	dst = kbin.AppendArrayLen(dst, len(p.Java))
	for _, class := range slices.Sorted(maps.Keys(p.Java)) {
		dst = appendStrings(kbin.AppendString(dst, class), p.Java[class])
	}
	return dst
}

func appendStrings(dst []byte, all []string) []byte {
	dst = kbin.AppendArrayLen(dst, len(all))
	for _, s := range all {
		dst = kbin.AppendString(dst, s)
	}
	return dst
}

func readStrings(r *kbin.Reader) (all []string) {
	for range r.ArrayLen() {
		all = append(all, r.String())
	}
	return all
}

func readPlugins(r *kbin.Reader) *Plugins {
	if r.String() != pluginsMark {
		return nil
	}
	p := &Plugins{Host: Host(r.Int8()), Native: readStrings(r), Java: make(map[string][]string)}
	for range r.ArrayLen() {
		class := r.String()
		p.Java[class] = readStrings(r)
	}
	return p
}

// Encode returns the claim as a member's metadata.
func (c Claim) Encode(p Protocol) []byte {
	dst := kbin.AppendInt16(nil, p.version())
	dst = kbin.AppendString(dst, c.URL)
	dst = kbin.AppendInt64(dst, c.ConfigOffset)
	// Java sends its whole last assignment, of which a leader reads only the units.
	return c.Plugins.appendTo(kbin.AppendBytes(dst, Verdict{ConfigOffset: c.ConfigOffset, Granted: c.Units}.Encode(p)))
}

// DecodeClaim reads a member's metadata.
func DecodeClaim(metadata []byte) (Claim, error) {
	r := kbin.Reader{Src: metadata}
	r.Int16()
	c := Claim{URL: r.String(), ConfigOffset: r.Int64()}
	last := r.NullableBytes()
	if !r.Ok() {
		return Claim{}, errMalformed
	}
	if c.Plugins = readPlugins(&r); last == nil {
		return c, nil
	}
	v, err := DecodeVerdict(last)
	c.Units = v.Granted
	return c, err
}

// Verdict is what the leader tells one worker.
type Verdict struct {
	// Protocol is set by [DecodeVerdict].
	Protocol Protocol
	// LeaderBehind voids the round: a worker has read more of the config topic than the leader could.
	LeaderBehind        bool
	LeaderID, LeaderURL string
	// ConfigOffset is how much of the config topic the verdict takes into account.
	ConfigOffset int64
	// Granted and Revoked are changes to what the worker claimed.
	Granted, Revoked []store.Unit
	// Delay, unless it is zero, is the time until the workers are to join again.
	Delay time.Duration
}

// Encode returns the verdict as a member's assignment.
func (v Verdict) Encode(p Protocol) []byte {
	var code int16
	if v.LeaderBehind {
		code = 1
	}
	dst := kbin.AppendInt16(kbin.AppendInt16(nil, p.version()), code)
	dst = kbin.AppendString(kbin.AppendString(dst, v.LeaderID), v.LeaderURL)
	dst = kbin.AppendInt64(dst, v.ConfigOffset)
	dst = appendUnits(appendUnits(dst, v.Granted), v.Revoked)
	// Rounded up, since zero would mean no new round, and an early one would change nothing.
	return kbin.AppendInt32(dst, int32((v.Delay + time.Millisecond - 1).Milliseconds()))
}

// DecodeVerdict reads a member's assignment.
func DecodeVerdict(assignment []byte) (Verdict, error) {
	r := &kbin.Reader{Src: assignment}
	v := Verdict{Protocol: Compatible}
	if r.Int16() >= Sessioned.version() {
		v.Protocol = Sessioned
	}
	v.LeaderBehind, v.LeaderID, v.LeaderURL, v.ConfigOffset = r.Int16() != 0, r.String(), r.String(), r.Int64()
	v.Granted, v.Revoked = readUnits(r), readUnits(r)
	v.Delay = time.Duration(r.Int32()) * time.Millisecond
	if !r.Ok() {
		return Verdict{}, errMalformed
	}
	return v, nil
}

func appendUnits(dst []byte, units []store.Unit) []byte {
	var names []string
	tasks := make(map[string][]int32)
	for _, unit := range slices.SortedFunc(slices.Values(units), store.Unit.Compare) {
		if tasks[unit.Connector] == nil {
			names = append(names, unit.Connector)
		}
		number := int32(connectorTask)
		if unit.IsTask {
			number = int32(unit.Task)
		}
		tasks[unit.Connector] = append(tasks[unit.Connector], number)
	}

	dst = kbin.AppendArrayLen(dst, len(names))
	for _, name := range names {
		dst = kbin.AppendArrayLen(kbin.AppendString(dst, name), len(tasks[name]))
		for _, number := range tasks[name] {
			dst = kbin.AppendInt32(dst, number)
		}
	}
	return dst
}

func readUnits(r *kbin.Reader) (units []store.Unit) {
	for range r.ArrayLen() {
		name := r.String()
		for range r.ArrayLen() {
			if number := r.Int32(); number <= connectorTask {
				units = append(units, store.ConnectorUnit(name))
			} else {
				units = append(units, store.TaskUnit(name, int(number)))
			}
		}
	}
	return units
}
