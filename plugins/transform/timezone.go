package transform

import (
	"errors"
	"regexp"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
)

// zone converts values as TimezoneConverter does.
type zone struct{ *time.Location }

var zoneOffset = regexp.MustCompile(`^([+-])(\d\d):([0-5]\d)(?::([0-5]\d))?$`)

const maxZoneOffset = 18 * time.Hour

func (z *zone) parse(text string) (err error) {
	if zoneOffset.MatchString(text) {
		offset, err := time.ParseDuration(zoneOffset.ReplaceAllString(text, "${1}${2}h${3}m0${4}s"))
		if err != nil || offset.Abs() > maxZoneOffset {
			return errors.New("an offset is at most 18 hours")
		}
		z.Location = time.FixedZone(text, int(offset/time.Second))
		return nil
	}
	// These two would be read as UTC, and as whichever zone a worker is in.
	if z.Location, err = time.LoadLocation(text); err != nil || text == "" || text == "Local" {
		return errors.New("it is neither a zone of the IANA database, such as Europe/Paris, nor an offset such as +05:30")
	}
	return nil
}

var sourceTimeUnits = map[string]time.Duration{"ts_ms": time.Millisecond, "ts_us": time.Microsecond, "ts_ns": time.Nanosecond}

// conversionOf returns nil for a field that is left alone.
func (z *zone) conversionOf(f connect.Field, inSource bool) func(connect.Value) (connect.Value, error) {
	const times = "io.debezium.time."
	switch name, isText := f.Schema.Name, f.Schema.Type == connect.TypeString; {
	case isText && name == times+"ZonedTimestamp":
		return z.respellInstant
	case isText && name == times+"ZonedTime":
		return z.respellClock
	case f.Schema.Type != connect.TypeInt64:
		return nil
	case name == times+"Timestamp", name == times+"MicroTimestamp", name == times+"NanoTimestamp", name == connect.LogicalTimestamp:
		return shifting(logical.Of(f.Schema).Unit, func(wall time.Time) time.Duration { return -z.offsetOfWallClock(wall) })
	case name == "" && inSource && sourceTimeUnits[f.Name] != 0:
		return shifting(sourceTimeUnits[f.Name], z.offsetAt)
	default:
		return nil
	}
}

func (z *zone) offsetAt(instant time.Time) time.Duration {
	_, seconds := instant.In(z.Location).Zone()
	return time.Duration(seconds) * time.Second
}

// offsetOfWallClock gives a time that the clocks skip or show twice the offset from before the change, as Java does.
func (z *zone) offsetOfWallClock(wall time.Time) time.Duration {
	before, after := z.offsetAt(wall.Add(-logical.Day)), z.offsetAt(wall.Add(logical.Day))
	if z.offsetAt(wall.Add(-before)) != before && z.offsetAt(wall.Add(-after)) == after {
		return after
	}
	return before
}

// shifting adds an offset to counts of a unit, and leaves infinities as they are.
func shifting(unit time.Duration, offsetFor func(time.Time) time.Duration) func(connect.Value) (connect.Value, error) {
	return func(v connect.Value) (connect.Value, error) {
		instant, err := logical.Type{Kind: logical.Timestamp, Unit: unit}.Instant(v)
		if err != nil {
			return v, unlessInfinite(err)
		}
		by := int64(offsetFor(instant) / unit)
		shifted := v.Int() + by
		if shifted > v.Int() != (by > 0) {
			return v, errors.New("the time would be beyond the range of its type")
		}
		return connect.Int64Value(shifted).WithNanos(v.Nanos()), nil
	}
}

func unlessInfinite(err error) error {
	if logical.InfinityText(err) != "" {
		return nil
	}
	return err
}

func (z *zone) respellInstant(v connect.Value) (connect.Value, error) {
	instant, err := logical.ParseInstant(v.Text())
	if err != nil {
		return v, unlessInfinite(err)
	}
	local, layout := instant.In(z.Location), "2006-01-02T"
	if local.Year() > 9999 {
		layout = "+" + layout
	}
	return connect.StringValue(local.Format(layout) + clockWithOffset(local)), nil
}

// respellClock takes today's offset, since a time of day has no date to go by.
func (z *zone) respellClock(v connect.Value) (connect.Value, error) {
	clock, err := time.Parse("15:04:05Z07:00", v.Text())
	if err != nil {
		return v, errors.New("the text is not a time of day with an offset")
	}
	local := clock.In(time.FixedZone("", int(z.offsetAt(time.Now())/time.Second)))
	return connect.StringValue(clockWithOffset(local)), nil
}

func clockWithOffset(t time.Time) string {
	const clock = "15:04:05.999999999"
	_, seconds := t.Zone()
	if seconds%60 == 0 {
		return t.Format(clock + "Z07:00")
	}
	// Go's layout for such an offset misplaces the sign of one that is less than a minute.
	sign := "+"
	if seconds < 0 {
		sign, seconds = "-", -seconds
	}
	return t.Format(clock) + sign + time.Unix(int64(seconds), 0).UTC().Format(time.TimeOnly)
}
