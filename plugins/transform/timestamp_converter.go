package transform

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/connect/logical"
	"github.com/lockstep/lockstep/plugins/transform/internal/dateformat"
	"github.com/lockstep/lockstep/plugins/transform/internal/field"
)

type timestampConverter struct {
	converting
	target timeForm
	// format is nil unless it is set.
	format    *dateformat.Pattern
	precision string
	lenient   bool
}

// timeForm is a way to write an instant.
type timeForm string

const (
	formString    timeForm = "string"
	formUnix      timeForm = "unix"
	formDate      timeForm = "Date"
	formTime      timeForm = "Time"
	formTimestamp timeForm = "Timestamp"
)

var formSchemas = map[timeForm]connect.Schema{
	formString: stringSchema, formUnix: {Type: connect.TypeInt64},
	formDate: dateSchema, formTime: timeSchema, formTimestamp: timestampSchema,
}

var unixUnits = map[string]time.Duration{
	"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond, "nanoseconds": time.Nanosecond,
}

func newTimestampConverter(p part) connect.Transform {
	return &timestampConverter{converting: converting{editing: editing{part: p, purpose: "converting timestamp formats", onNull: editSchemaOfNull}}}
}

func (c *timestampConverter) Define(def *connect.ConfigDef) {
	syntax := defineSyntax(def)
	var name string
	def.String(&name, "field", "The field that holds the instant. By default, the whole does.").
		Default("").Importance(connect.ImportanceHigh).Check(func() error {
		if name == "" {
			c.whole = c.plan
			return nil
		}
		path, err := syntax.Parse(name)
		if err != nil {
			return err
		}
		return c.editor.Convert(path, c.plan)
	})
	connect.Enum(def, &c.target, "target.type", "What the instant becomes.", formString, formUnix, formDate, formTime, formTimestamp).Required()
	def.Func(connect.ConfigString, "format", "A pattern of Java's SimpleDateFormat, by which strings are read and written.", func(text string) error {
		if text == "" {
			return nil
		}
		format, err := dateformat.Compile(text)
		c.format = &format
		return err
	}).Default("").Importance(connect.ImportanceMedium).Check(func() error {
		if c.target == formString && c.format == nil {
			return field.Errorf("TimestampConverter requires format option to be specified when using string timestamps")
		}
		return nil
	})
	connect.Enum(def, &c.precision, "unix.precision", "The unit in which plain numbers are read and written.",
		"seconds", "milliseconds", "microseconds", "nanoseconds").Default("milliseconds")
	def.Bool(&c.lenient, "lenient", "Whether to read as Java does: 32 January is 1 February, text after the pattern is passed over, and a number may be beyond the year 9999.").
		Default("false").Check(func() error {
		if c.format != nil {
			c.format.Lenient = c.lenient
		}
		return nil
	})
	defineUseDefaults(def, &c.editor.UseDefaults)
}

func (c *timestampConverter) plan(from *connect.Schema) (*connect.Schema, field.Func, error) {
	var to *connect.Schema
	if from != nil {
		schema := formSchemas[c.target]
		schema.Optional, to = from.Optional, &schema
	}
	declared, unixUnit := logical.Of(from), unixUnits[c.precision]
	return to, func(_ *connect.Record, v connect.Value) (connect.Value, error) {
		source, typ := declared, v.Type()
		if from != nil {
			typ = from.Type
		} else {
			source = logical.OfValue(nil, v)
		}
		var t time.Time
		var err error
		switch isTime := source.Kind == logical.Date || source.Kind == logical.Timestamp || source.Kind == logical.Time; {
		case !isTime && typ != connect.TypeNull && typ != connect.TypeString && typ != connect.TypeInt64:
			return v, field.Errorf("TimestampConverter does not support %v values as timestamps: only STRING, INT64, Date, Time and Timestamp", typ)
		case v.IsNull():
			return v, nil
		case source.Kind == logical.Time:
			return c.fromClock(source, v, unixUnit, from != nil)
		case isTime:
			t, err = source.Instant(v)
		case typ == connect.TypeInt64:
			t, err = c.fromUnix(v, unixUnit)
		default:
			t, err = c.parse(v.Text())
		}
		if err != nil {
			return c.writeInfinity(err, from != nil)
		}
		return c.write(t, unixUnit, from != nil)
	}, nil
}

const adviseLenient = "To read it as Java does, set lenient=true"

// fromUnix treats a five-digit year as a sign that the number is in another unit.
func (c *timestampConverter) fromUnix(v connect.Value, unit time.Duration) (time.Time, error) {
	const year10000 = 253_402_300_800
	t, err := logical.Type{Kind: logical.Timestamp, Unit: unit}.Instant(v)
	if seconds := t.Unix(); err == nil && !c.lenient && (seconds >= year10000 || seconds <= -year10000) {
		err = fmt.Errorf("as %s, the number is thousands of years away: check unix.precision. %s", c.precision, adviseLenient)
	}
	return t, err
}

func (c *timestampConverter) parse(text string) (time.Time, error) {
	if c.format == nil {
		return time.Time{}, errors.New("the timestamp is a string, and no format is set by which to read it")
	}
	t, err := c.format.Parse(text, time.Now)
	if errors.Is(err, dateformat.ErrNoSuchTime) || errors.Is(err, dateformat.ErrMoreText) {
		err = fmt.Errorf("%w. %s", err, adviseLenient)
	}
	if err != nil {
		return t, fmt.Errorf("%w: %w", field.Errorf("Could not parse timestamp: value does not match pattern (%s)", c.format), err)
	}
	return t, nil
}

// fromClock keeps PostgreSQL's 24:00:00 and MySQL's durations from wrapping around midnight.
func (c *timestampConverter) fromClock(source logical.Type, v connect.Value, unixUnit time.Duration, hasSchema bool) (connect.Value, error) {
	switch clock, err := source.Clock(v); {
	case err != nil:
		return v, err
	case c.target == formTime && clock == logical.Day:
		return timeValue(logical.MillisPerDay, hasSchema), nil
	case (c.target == formTime || c.target == formString) && (clock < 0 || clock >= logical.Day):
		return v, errors.New("the time is not within a day: only target.type=unix holds it")
	default:
		return c.write(time.Unix(0, int64(clock)).UTC(), unixUnit, hasSchema)
	}
}

// writeInfinity passes PostgreSQL's infinities on in the forms that sinks know, and returns any other error.
func (c *timestampConverter) writeInfinity(err error, hasSchema bool) (connect.Value, error) {
	millis, isInfinity := logical.Infinity(err, time.Millisecond)
	switch {
	case !isInfinity || c.target == formTime:
		return connect.Value{}, err
	case c.target == formString:
		return connect.StringValue(logical.InfinityText(err)), nil
	case c.target == formDate && hasSchema:
		days, _ := logical.Infinity(err, logical.Day)
		return connect.Int32Value(int32(days)), nil
	}
	return c.millisValue(millis, hasSchema), nil
}

var errBeyondRange = errors.New("the instant is beyond the range of target.type: check unix.precision")

func (c *timestampConverter) write(t time.Time, unixUnit time.Duration, hasSchema bool) (connect.Value, error) {
	millis, fits := countSinceEpoch(t, time.Millisecond)
	if c.target == formUnix {
		count, fits := countSinceEpoch(t, unixUnit)
		if !fits {
			return connect.Value{}, errBeyondRange
		}
		return connect.Int64Value(count), nil
	}
	timeOfDay := (millis%logical.MillisPerDay + logical.MillisPerDay) % logical.MillisPerDay
	switch days := (millis - timeOfDay) / logical.MillisPerDay; {
	case !fits, c.target == formDate && days != int64(int32(days)):
		return connect.Value{}, errBeyondRange
	case c.target == formString:
		return connect.SharedStringValue(c.format.Append(make([]byte, 0, 32), t)), nil
	case c.target == formTime:
		return timeValue(timeOfDay, hasSchema), nil
	case c.target == formDate && hasSchema:
		return connect.Int32Value(int32(days)), nil
	case c.target == formDate:
		millis -= timeOfDay
	}
	return c.millisValue(millis, hasSchema), nil
}

// millisValue marks the value with its logical type, for records that have no schema.
func (c *timestampConverter) millisValue(millis int64, hasSchema bool) connect.Value {
	if hasSchema || c.target == formUnix {
		return connect.Int64Value(millis)
	}
	return connect.MillisValue(formSchemas[c.target].Name, millis)
}

func timeValue(millis int64, hasSchema bool) connect.Value {
	if hasSchema {
		return connect.Int32Value(int32(millis))
	}
	return connect.MillisValue(connect.LogicalTime, millis)
}

// countSinceEpoch rounds down to a unit of at most a second, and reports whether the count fits.
func countSinceEpoch(t time.Time, unit time.Duration) (count int64, fits bool) {
	perSecond, fraction := int64(time.Second/unit), int64(t.Nanosecond())/int64(unit)
	count = t.Unix()*perSecond + fraction
	// After an overflow, the count stands for another second.
	return count, time.Unix(count/perSecond, count%perSecond*int64(unit)).Unix() == t.Unix()
}
