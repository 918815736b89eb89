package converter

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect"
)

// The tests here hold each shortcut in reading JSON to the result of the general way.

func checkPlainEnd(t *testing.T, b []byte) {
	t.Helper()
	for from := range len(b) + 2 {
		want := from
		for want < len(b) && b[want] >= ' ' && b[want] <= 0x7f && b[want] != '"' && b[want] != '\\' {
			want++
		}
		if tuned, portable := plainEnd(b, from), plainEndByWords(b, from); tuned != want || portable != want {
			t.Fatalf("%q from %d: tuned %d, portable %d, want %d", b, from, tuned, portable, want)
		}
	}
}

func TestPlainEndFindsEachByteAtEachPlace(t *testing.T) {
	for _, size := range []int{1, 7, 8, 15, 16, 17, 31, 32, 33, 50} {
		// What lies beyond the end is plain, and must not count.
		b := bytes.Repeat([]byte("x"), size+16)[:size]
		for i := range b {
			for c := range 256 {
				b[i] = byte(c)
				checkPlainEnd(t, b)
			}
			b[i] = 'x'
		}
	}
}

func FuzzPlainEnd(f *testing.F) {
	f.Add([]byte(order))
	f.Add([]byte(nil))
	f.Fuzz(checkPlainEnd)
}

// checkOutlinesChangeNothing reads a text with converters that have learnt from another, and with new ones.
func checkOutlinesChangeNothing(t *testing.T, lesson, text []byte, lenient bool) {
	t.Helper()
	read := func(c *jsonConverter, raw []byte) string {
		_, value, err := c.decode(raw)
		written, _ := connect.AppendJSON(nil, nil, value, connect.JSONFormat{})
		return fmt.Sprintf("%s, error %v, plain %t", written, err, c.IsPlainJSON(raw))
	}
	var taught, untaught jsonConverter
	taught.decoder.lenient, untaught.decoder.lenient = lenient, lenient
	// Each round teaches one more level.
	for range 3 * learnEvery {
		taught.IsPlainJSON(lesson)
		_, _, _ = taught.decode(lesson) // A lesson may be bad.
	}
	if got, want := read(&taught, text), read(&untaught, text); got != want {
		t.Fatalf("after %q, %q gives\n%s, and not\n%s", lesson, text, got, want)
	}
}

const nestedLesson = `{"a":1,"b":{"c":"x","d":[{"e":1.5,"f":null}]},"é":true}`

func FuzzOutlinesChangeNothing(f *testing.F) {
	for _, text := range []string{
		nestedLesson, `{"a":1}`, `{"a":1,}`, `{"a":1,"a":2}`, `{"a":1,"z":2,"a":3}`, `{"a":1,"\u0061":2}`, `{"a":1,"b":{"c":1,"c":2}}`,
		`{ "a": 1, "b" : 2 }`, "{\"a\":\n1}", `{"a":"\ud83d"}`, `{"a":1,"b":{"c":1,"d":[{"e":1,"e":2}]}}`, `{"a":1"b":2}`, `{"a":`,
		`{"😀":1}`, `{"\uD83D\uDE00":1}`, `{"\n":1}`, wideObject(2*fewKeys, "new"), wideObject(2*fewKeys, "k000003"),
	} {
		for _, lesson := range []string{nestedLesson, text, `{"😀":1}`, wideObject(2*fewKeys, "new")} {
			f.Add([]byte(lesson), []byte(text), false)
			f.Add([]byte(lesson), []byte(text), true)
		}
	}
	f.Fuzz(checkOutlinesChangeNothing)
}

func TestOutlinesChangeNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 2000 {
		lesson := `{"a":` + randomJSON(random, 2) + `,"b":` + randomJSON(random, 3) + "}"
		text := []byte(lesson)
		text[random.IntN(len(text))] = "ab \n\",:{}\\0"[random.IntN(11)]
		checkOutlinesChangeNothing(t, []byte(lesson), text, round%2 == 0)
	}
}

func TestOutlinesAreLearntWithinTheirMemory(t *testing.T) {
	var c jsonConverter
	teach := func(text string) {
		for range 3 * learnEvery {
			raw := []byte(text)
			if _, _, err := c.decode(raw); err != nil || !c.IsPlainJSON(raw) {
				t.Fatalf("%.100s is refused: %v", text, err)
			}
			clear(raw) // An outline must not share it.
			for _, tree := range []*outlines{&c.checker.outlines, &c.decoder.outlines} {
				if size := len(labelsIn(&tree.top)); size > maxOutlineBytes {
					t.Fatalf("the labels take %d bytes", size)
				}
			}
		}
	}
	teach(`{"` + strings.Repeat("k", maxOutlineBytes) + `":1}`)
	teach(wideObject(2000, "new"))
	teach(nestedLesson)
	teach(nestedLesson)
	for _, tree := range []*outlines{&c.checker.outlines, &c.decoder.outlines} {
		if got, want := labelsIn(&tree.top), `"a":"b":"c":"d":"e":"f":"é":`; got != want {
			t.Errorf("the labels are %.100s, not %s", got, want)
		}
	}
}

func labelsIn(o *outline) string {
	var labels strings.Builder
	for i := range o.members {
		labels.WriteString(o.members[i].label + labelsIn(&o.members[i].inner))
	}
	return labels.String()
}

func checkShortNumber(t *testing.T, text []byte) {
	t.Helper()
	wantEnd, form := numberEnd(text, 0)
	if end := shortNumberEnd(text, 0); end != invalid && (end != wantEnd || !isPlainNumber(text[:end], form)) {
		t.Fatalf("%q is taken for plain up to %d", text, end)
	}
	short, end := readShortNumber(text, 0)
	if end == invalid {
		return
	}
	if end != wantEnd || (short.scale == 0) != (form == integerForm) {
		t.Fatalf("%q is read as %+v up to %d", text, short, end)
	}
	text = text[:end]
	f, spelled := parseFloat(text, form, 64)
	got := connect.Float64Value(short.float())
	if !spelled || !got.Equal(connect.Float64Value(f)) || !got.Equal(connect.NumberValue(string(withoutLeadingZeros(text)))) {
		t.Fatalf("%q is read as %v, not %v", text, short.float(), f)
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && n != short.integer() {
		t.Fatalf("%q is read as %d", text, short.integer())
	}
}

func TestShortNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 100_000 {
		text := make([]byte, 1+random.IntN(21))
		for i := range text {
			text[i] = "01234567890123456789000999..-e,"[random.IntN(31)]
		}
		checkShortNumber(t, text)
	}
}

func FuzzShortNumbers(f *testing.F) {
	for _, text := range []string{"", "-", "-0", "-0.0", "007", "1.", ".5", "1E2", "0.00000000000001", "999999999999999", "9007199254740993", "9223372036854775808"} {
		f.Add([]byte(text))
	}
	f.Fuzz(checkShortNumber)
}
