//go:build e2e

package differential

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// knownDifference is one that the docs own up to.
type knownDifference struct {
	// plugin is the name of the one at work, and passage a piece of what the docs say.
	plugin, passage string
	matches         func(*difference) bool
}

func (d *difference) is(k knownDifference) bool { return d.plugin.name() == k.plugin && k.matches(d) }

var known = []knownDifference{
	{"Cast", "Keeps the logical type's name", func(d *difference) bool {
		return isLogical.MatchString(d.subject(d.before)) && !d.oursFailed() &&
			(strings.Contains(d.java.Cause, "Invalid default value") || sameValue(d.subject(d.java), d.subject(d.ours)))
	}},
	{"Cast", "The form goes by the type", func(d *difference) bool { return differInFormOfTime(d.subject(d.java), d.subject(d.ours)) }},
	{"Cast", "Stays absent", (*difference).javaAddedNull},
	{"Cast", "beyond the range of its new type", func(d *difference) bool {
		return strings.Contains(d.ours.Cause, "the number is no") || strings.Contains(d.ours.Cause, "the text is no FLOAT") && strings.Contains(d.subject(d.before), `"1e400"`)
	}},
	{"Cast", "Text other than `true` or `false`", func(d *difference) bool { return strings.Contains(d.ours.Cause, "the text is no BOOLEAN") }},
	{"EventRouter", "A number that a double would round becomes a Decimal", func(d *difference) bool {
		return strings.Contains(d.before.Text, "0.12345678901234567890123") && strings.Contains(d.subject(d.ours), "scale:23}") && d.differsInValueAlone()
	}},
	{"EventRouter", "takes the widest, where Debezium leaves the payload as text", func(d *difference) bool {
		return strings.Contains(d.subject(d.java), `"{"a":[1,2.5]}"`) && strings.Contains(d.subject(d.ours), "[FLOAT64 3ff0000000000000, FLOAT64 4004000000000000]") && d.differsInValueAlone()
	}},
	{"EventRouter", "A payload that is an array is expanded", func(d *difference) bool {
		return strings.Contains(d.subject(d.java), `"[{"a":1}]"`) && strings.Contains(d.subject(d.ours), "[(INT32 1)]") && d.differsInValueAlone()
	}},
	{"EventRouter", "each envelope is named after its own route", func(d *difference) bool {
		oneRoute := strings.NewReplacer(".customer.Value", ".order.Value")
		return oneRoute.Replace(d.java.Text) == oneRoute.Replace(d.ours.Text)
	}},
	{"HeaderToValue", "Debezium goes by the headers of the first record", func(d *difference) bool {
		names := func(in input) []string { return each(in.Headers, func(h header) string { return h.Key }) }
		return !d.oursFailed() && !slices.Equal(names(*d.input), names(d.scenario.Inputs[0]))
	}},
	{"HeaderToValue", "Here an optional parent stays optional", func(d *difference) bool {
		isNull := strings.Contains(string(d.input.Value), `"parent":null`) && strings.Contains(d.plugin.Config["fields"], "parent.")
		return !d.oursFailed() && (isNull || strings.Replace(d.ours.Text, "parent STRUCT?", "parent STRUCT", 1) == d.java.Text)
	}},
	{"TimezoneConverter", "from the other side of the change. The instant is the same", func(d *difference) bool {
		inUTC := func(s state) string {
			return nearClockChange.ReplaceAllStringFunc(s.Text, func(text string) string {
				instant, _ := time.Parse(time.RFC3339, text)
				return instant.UTC().String()
			})
		}
		return d.neitherFailed() && inUTC(d.java) == inUTC(d.ours)
	}},
	{"ExtractNewRecordState", "Here the event is unwrapped", func(d *difference) bool {
		return strings.HasPrefix(d.subject(d.before), "schemaless = {") && d.java == d.before && !d.oursFailed()
	}},
	{"ExtractNewRecordState", "Here a truncation is passed on", func(d *difference) bool {
		return d.isEvent("t") && d.java.Text == dropped && strings.Contains(d.ours.Text, " truncation\n")
	}},
	{"ExtractNewRecordState", "a delete deletes its key", func(d *difference) bool {
		return d.isEvent("d") && d.java.Text == dropped && strings.HasSuffix(d.ours.part("value"), " = null")
	}},
	{"ExtractNewRecordState", "is an error without its row", func(d *difference) bool {
		return strings.Contains(d.ours.Cause, "event has no row") && strings.Contains(string(d.input.Value), `"after":null`)
	}},
	{"ExtractNewRecordState", "a delete that it cannot route", func(d *difference) bool {
		return d.isEvent("d") && strings.Contains(d.ours.Cause, "the deleted row has no value in column")
	}},
	{"ExtractNewRecordState", "it gives the others their defaults", func(d *difference) bool {
		return d.plugin.Config["drop.fields.header.name"] != "" && d.javaTookDefaults()
	}},
	{"ExtractNewRecordState", "A `delete-to-tombstone` delete", func(d *difference) bool {
		return strings.Contains(d.java.Cause, `because "schema" is null`) && d.ours.part("value") == "schemaless = null"
	}},
	{"Flatten", "Two fields that end up with one name", (*difference).isNameCollision},
	{"Flatten", "Has no such key, and always takes defaults", (*difference).javaTookDefaults},
	{"InsertField", "A required field for a timestamp", func(d *difference) bool {
		return strings.HasSuffix(d.plugin.Config["timestamp.field"], "!") && d.input.Timestamp == nil && strings.Contains(d.ours.Cause, "null used for required field")
	}},
	{"InsertHeader", "A literal list or map", func(d *difference) bool {
		literal := d.plugin.Config["value.literal"]
		return strings.ContainsAny(literal, `[{:`) && strings.HasSuffix(d.ours.Text, `STRING = "`+literal+`"`)
	}},
	{"InsertHeader", "that Java's guess would change", func(d *difference) bool { return d.keepsHeader(d.plugin.Config["value.literal"]) }},
	{"JsonConverter", "Keeps its sign", func(d *difference) bool { return string(d.input.Value) == "-0.0" && d.neitherFailed() }},
	{"JsonConverter", "Keeps its digits", (*difference).keepsHugeNumber},
	{"JsonConverter", "An absent field with a default", func(d *difference) bool {
		return strings.Contains(d.java.Cause, "Invalid null value for required") && strings.HasSuffix(d.subject(d.ours), "= (INT8 3, null)")
	}},
	{"MaskField", "Stays absent", (*difference).javaAddedNull},
	{"MaskField", "beyond the range of its new type", func(d *difference) bool {
		return strings.Contains(d.ours.Cause, "the number is no INT") && slices.Contains([]string{"300", "99999999999999999999"}, d.plugin.Config["replacement"])
	}},
	{"MaskField", "Has the scale of the replacement", func(d *difference) bool {
		return strayDecimal.MatchString(d.subject(d.java)) && (!d.oursFailed() || strings.Contains(d.ours.Cause, "to a Decimal of scale"))
	}},
	{"ReplaceField", "Two fields that end up with one name", (*difference).isNameCollision},
	{"ReplaceField", "a field `b` and no `a`", func(d *difference) bool {
		return strings.HasPrefix(d.subject(d.before), "STRUCT") && !d.oursFailed() &&
			slices.Contains([]string{"a:b", "c:x,d:x"}, d.plugin.Config["renames"])
	}},
	{"SetSchemaMetadata", "A schema that is not a struct", func(d *difference) bool {
		return strings.Contains(d.java.Cause, "Cannot list fields on non-struct type") && !d.oursFailed()
	}},
	{"TimestampConverter", "A `java.util.Date`", func(d *difference) bool {
		return strings.HasPrefix(d.subject(d.java), "schemaless") && strings.Replace(d.subject(d.java), "!", "", 1) == d.subject(d.ours)
	}},
	{"TimestampConverter", "Stays absent", (*difference).javaAddedNull},
	{"TimestampConverter", "`S` is the fraction of a second", func(d *difference) bool {
		format := d.plugin.Config["format"]
		// A single m in a pattern without separators leaves a digit to the S after it.
		hasOddDigits := oddMillis.MatchString(d.subject(d.before)) || abuttingMinute.MatchString(format)
		return !d.oursFailed() && (hasOddFraction(format) || strings.Contains(format, "S") && hasOddDigits)
	}},
	{"TimestampConverter", "Digits finer than a millisecond", func(d *difference) bool {
		return d.plugin.Config["target.type"] == "unix" && d.hasFineUnit() && !d.oursFailed() && d.ours == d.before
	}},
	{"TimestampConverter", "Rounded down, as a calendar does", (*difference).isRoundedDown},
	{"TimestampConverter", "beyond the range of its new form", func(d *difference) bool { return strings.Contains(d.ours.Cause, "beyond the range") }},
	{"TimestampConverter", "infinities stay infinite", func(d *difference) bool {
		return infinity.MatchString(d.subject(d.ours)+d.ours.Cause) && extremeInteger.MatchString(d.subject(d.before))
	}},
	{"TimestampRouter", "`S` is the fraction of a second", func(d *difference) bool {
		return d.neitherFailed() && hasOddFraction(d.plugin.Config["timestamp.format"])
	}},
	{"ValueToKey", "that has none of the fields", func(d *difference) bool {
		return strings.Contains(d.ours.Cause, "Field does not exist") && withoutNulls(d.java.part("key")) == "schemaless = {}"
	}},
	{"TimestampConverter", "before 1582", func(d *difference) bool { return d.neitherFailed() && d.isAboutEarlyDates() }},
	{"TimestampConverter", "Other names of zones", func(d *difference) bool {
		return strings.Contains(d.subject(d.before), "NZST") && d.oursFailed()
	}},

	{"SimpleHeaderConverter", "Text that Java's guess would change", func(d *difference) bool {
		return len(d.input.Headers) == 1 && d.keepsHeader(string(d.input.Headers[0].Value))
	}},
	{"SimpleHeaderConverter", "Keeps its digits", (*difference).keepsHugeNumber},
	{"SimpleHeaderConverter", "where Java writes its default", func(d *difference) bool {
		return strings.Contains(d.subject(d.before), " default:") && strings.Count(unhex(d.ours.Text), ":null") > strings.Count(unhex(d.java.Text), ":null")
	}},
	{"SimpleHeaderConverter", "whose items differ in type", func(d *difference) bool {
		return strings.Replace(d.java.Text, "ARRAY<schemaless>", "schemaless", 1) == d.ours.Text
	}},
	{"SimpleHeaderConverter", "in the form of its type", func(d *difference) bool { return differInFormOfTime(unhex(d.java.Text), unhex(d.ours.Text)) }},
	{"DoubleConverter", "a number with more digits than a double", func(d *difference) bool {
		return string(d.input.Value) == "1E+400" && strings.Contains(d.ours.Cause, "more digits than a double")
	}},
	{"StringConverter", "Keeps its digits", (*difference).keepsHugeNumber},
	{"StringConverter", "keeps the fraction of its second", func(d *difference) bool {
		return d.neitherFailed() && secondsFraction.ReplaceAllString(unhex(d.ours.Text), " UTC") == unhex(d.java.Text)
	}},
	{"StringConverter", "half a surrogate pair in UTF-16", func(d *difference) bool {
		return d.plugin.Config["converter.encoding"] == "UTF-16BE" && strings.Contains(d.java.Text, "\uFFFD") && strings.Contains(d.ours.Text, "\uFFFD")
	}},
	{"StringConverter", "`[B@", func(d *difference) bool {
		return strings.Contains(unhex(d.java.Text), "[B@")
	}},
}

func TestKnownDifferencesAreDocumented(t *testing.T) {
	docs := strings.Join(each([]string{"converters.md", "transforms.md"}, func(page string) string {
		text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
		must(t, err)
		return string(text)
	}), "")
	for _, k := range known {
		if !strings.Contains(docs, k.passage) {
			t.Errorf("the docs of %s no longer say: %s", k.plugin, k.passage)
		}
	}
	for _, d := range changedDefaults {
		if !strings.Contains(docs, d.passage) {
			t.Errorf("the docs of %s no longer say: %s", d.key, d.passage)
		}
	}
}

var (
	isLogical       = regexp.MustCompile(`^\w+\?? name:org\.apache\.kafka\.connect\.data\.`)
	nullEntry       = regexp.MustCompile(`"[^"]*": null(, )?`)
	secondsFraction = regexp.MustCompile(`\.\d+ UTC`)
	fractionLetters = regexp.MustCompile(`S+`)
	// oddMillis matches the texts for S in dateFields that do not have three digits, and those that were cut short.
	oddMillis      = regexp.MustCompile(`\D(5|123456)\D|\D(1|12|1234|12345)"$`)
	abuttingMinute = regexp.MustCompile(`^\w*m\w*S`)
	infinity       = regexp.MustCompile(`infinity|9223372036825200000|-9223372036832400000|2146033979|-2147472691`)
	extremeInteger = regexp.MustCompile(`INT64 (9223372036854775807|-9223372036854775808)`)
	digits         = regexp.MustCompile(`-?\d+`)
	strayDecimal   = regexp.MustCompile(`![-\d]`)
	beforeEpoch    = regexp.MustCompile(`(1[0-8]\d\d|19[0-6]\d)-\d\d-\d\d(T|\b)|1970-01-01(T|\b)`)
	earlyYear      = regexp.MustCompile(`"(0\d\d\d|1[0-5]\d\d|\d{5,})-\d\d-\d\d`)
	// nearClockChange matches the instants of the months in which the zones that are tried change their clocks.
	nearClockChange = regexp.MustCompile(`\d{4}-(03|04|09|10|11)-\d\dT[\d:.]+[+-]\d\d:\d\d`)
	negativeNumber  = regexp.MustCompile(`INT(32|64) (-\d+)`)
)

// subject returns the line of a state that describes what the plugin works on.
func (d *difference) subject(s state) string {
	if strings.HasSuffix(d.plugin.Class, "$Key") {
		return s.part("key")
	}
	return s.part("value")
}

func (d *difference) oursFailed() bool { return d.ours.Cause != "" }

func (d *difference) neitherFailed() bool { return d.java.Cause+d.ours.Cause == "" }

func (d *difference) differsInValueAlone() bool {
	return strings.Replace(d.java.Text, d.java.part("value"), d.ours.part("value"), 1) == d.ours.Text
}

func sameValue(java, ours string) bool {
	_, javas, _ := strings.Cut(java, " = ")
	_, our, _ := strings.Cut(ours, " = ")
	return strings.TrimPrefix(javas, "!") == our || differInFormOfTime(javas, our)
}

// differInFormOfTime reports whether two texts are the same once ours has its times as Java's Values writes them.
func differInFormOfTime(java, ours string) bool {
	ours = beforeEpoch.ReplaceAllStringFunc(ours, func(date string) string {
		if strings.HasSuffix(date, "T") {
			return ""
		}
		return "00:00:00.000Z"
	})
	return strings.TrimPrefix(java, "!") == strings.ReplaceAll(ours, "T00:00:00.000Z", "")
}

func withoutNulls(text string) string {
	return strings.ReplaceAll(nullEntry.ReplaceAllString(text, ""), ", }", "}")
}

func (d *difference) isEvent(op string) bool {
	return strings.Contains(string(d.input.Value), `"op":"`+op+`"`)
}

func (d *difference) javaAddedNull() bool {
	java, ours := d.subject(d.java), d.subject(d.ours)
	return strings.HasPrefix(ours, "schemaless") && len(java) > len(ours) && withoutNulls(java) == withoutNulls(ours) &&
		strings.Count(ours, "null") <= strings.Count(d.subject(d.before), "null")
}

func (d *difference) javaTookDefaults() bool {
	return d.plugin.Config["replace.null.with.default"] == "false" && d.neitherFailed() &&
		strings.Contains(d.before.Text, " default:") && strings.Count(d.ours.Text, "null") > strings.Count(d.java.Text, "null")
}

func (d *difference) isNameCollision() bool {
	return strings.HasPrefix(d.subject(d.before), "schemaless") && strings.Contains(d.ours.Cause, "field name duplication")
}

// keepsHeader reports whether our last header has all of a text that Java's guess changes.
func (d *difference) keepsHeader(text string) bool {
	want, isNumber := map[string]string{
		"1.0": "FLOAT32 3f800000", "-0.0": "FLOAT32 80000000", "3.141592653589793": "FLOAT64 400921fb54442d18",
		"[1, 300.5]": "schemaless = [INT8 1, FLOAT32 43964000]",
	}[text]
	if !isNumber {
		want = `STRING = "` + text + `"`
	}
	changed := []string{"null", "+7", "007", " 2.5 ", "1e3", "1e39", "1E-50", "1e400", "5.", "-.5", "12:30"}
	return (isNumber || slices.Contains(changed, text)) && strings.HasSuffix(d.ours.Text, want)
}

func (d *difference) keepsHugeNumber() bool {
	return string(d.input.Value) == "1E+400" && strings.Contains(unhex(d.ours.Text), "1E+400")
}

func (d *difference) hasFineUnit() bool {
	return slices.Contains([]string{"microseconds", "nanoseconds"}, d.plugin.Config["unix.precision"])
}

// isRoundedDown reports whether a negative number was converted to a coarser unit, and only digits differ.
func (d *difference) isRoundedDown() bool {
	java, ours := strings.Replace(d.subject(d.java), "!", "", 1), d.subject(d.ours)
	isCoarser := d.hasFineUnit() || d.plugin.Config["unix.precision"] == "seconds" && d.plugin.Config["target.type"] == "unix"
	return isCoarser && negativeNumber.MatchString(d.subject(d.before)) && digits.ReplaceAllString(java, "") == digits.ReplaceAllString(ours, "")
}

// hasOddFraction reports whether a pattern has another number of S than three.
func hasOddFraction(pattern string) bool {
	return slices.ContainsFunc(fractionLetters.FindAllString(pattern, -1), func(run string) bool { return len(run) != 3 })
}

// unhex also drops the zeros of UTF-16.
func unhex(text string) string {
	bytes, _ := hex.DecodeString(text)
	return strings.ReplaceAll(string(bytes), "\x00", "")
}

// isAboutEarlyDates reports whether the field that was converted, before or after, is an instant for which Java uses the Julian calendar.
func (d *difference) isAboutEarlyDates() bool {
	const gregorianStart = -12_219_292_800_000 + millisPerDay
	if d.plugin.Config["target.type"] == "string" {
		return earlyYear.MatchString(d.subject(d.ours))
	}
	unit := map[string]float64{"seconds": 1000, "microseconds": 1e-3, "nanoseconds": 1e-6}[d.plugin.Config["unix.precision"]]
	if d.plugin.Config["target.type"] == "Date" && !strings.HasPrefix(d.subject(d.ours), "schemaless") {
		unit = millisPerDay
	} else if unit == 0 || d.plugin.Config["target.type"] != "unix" {
		unit = 1
	}
	return slices.ContainsFunc(negativeNumber.FindAllStringSubmatch(d.subject(d.ours), -1), func(match []string) bool {
		n, _ := strconv.ParseFloat(match[2], 64)
		return n*unit < gregorianStart
	})
}
