//go:build e2e

package load

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

const (
	tooLarge = "the record is too large"
	// usualBatch is what a producer allows a batch before it compresses it.
	usualBatch = 1_000_000
)

var (
	envelopes = props{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "true"}

	small         = delivered([]byte(`{"n":1}`), 7)
	smallEnvelope = delivered(testbed.Envelope(structOf(`{"type":"int32","field":"n"}`), []byte(`{"n":1}`)), 7)
)

func structOf(fields string) string { return `{"type":"struct","fields":[` + fields + `]}` }

// list returns n items with commas between them.
func list(n int, item string) string { return strings.Repeat(item+",", n-1) + item }

// optionalFields returns those of a schema, each with a name that begins with the prefix.
func optionalFields(n int, prefix string) string {
	fields := make([]string, n)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"type":"int32","optional":true,"field":"%s%d"}`, prefix, i)
	}
	return strings.Join(fields, ",")
}

// arrayEnvelope has one field, an array of n items. Spaces follow, since the size of a record limits what its schema may add.
func arrayEnvelope(schema string, n int, item string, spaces int) []byte {
	return testbed.Envelope(structOf(`{"type":"array","field":"a","items":`+schema+`}`), []byte(`{"a":[`+list(n, item)+`]`+strings.Repeat(" ", spaces)+`}`))
}

func spaces(n int) []byte { return []byte(`{"pad":"` + strings.Repeat(" ", n) + `"}`) }

// filledIn returns records of 7 KB that are a megabyte once their defaults are in place, around one that is far more.
func filledIn(n int) []input {
	withDefault := `{"type":"string","default":"` + strings.Repeat("x", 1000) + `"}`
	usual := times(n, delivered(arrayEnvelope(withDefault, 1000, "null", 1000), 1_000_000))
	beyond := refused(arrayEnvelope(withDefault, 100_000, "null", 0), tooLarge)
	return append(append(usual[:n/2:n/2], beyond), usual[n/2:]...)
}

func TestDefaultsThatFillARequest(t *testing.T) {
	r := newTrial(t, sized(32, 256), 1, envelopes)
	r.produce(kgo.NoCompression(), usualBatch, filledIn(sized(150, 6000)))
	r.run()
}

func TestDefaultsThatFillAFile(t *testing.T) {
	path, records := filepath.Join(t.TempDir(), "lines"), sized(150, 600)
	r := newTrial(t, 32, 1, envelopes.With(props{"connector.class": "FileStreamSink", "file": path}))
	r.produce(kgo.NoCompression(), usualBatch, filledIn(records))
	r.settings = props{"file.allowed.paths": filepath.Dir(path)}
	r.start()
	r.finish()

	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	lines, whole := bufio.NewScanner(file), 0
	for lines.Buffer(nil, 2*mebibyte); lines.Scan(); {
		if len(lines.Bytes()) > 1_000_000 {
			whole++
		}
	}
	if must(t, lines.Err()); whole != records {
		t.Errorf("the file has %d whole lines, want %d", whole, records)
	}
}

// The small records lead the worker to expect more of their kind.
func TestAFetchThatInflates(t *testing.T) {
	r := newTrial(t, sized(32, 256), 1, nil)
	r.produce(kgo.ZstdCompression(), 1000, times(300, small))
	r.produce(kgo.ZstdCompression(), usualBatch, times(sized(200, 9000), delivered(spaces(900_000), 900_000)))
	r.run()
}

// Each batch has a record that is too large by itself. Snappy cannot shrink much more than that into a megabyte or two.
func TestOneBatchThatInflates(t *testing.T) {
	for name, c := range map[string]struct {
		codec   kgo.CompressionCodec
		records int
	}{
		"gzip":   {kgo.GzipCompression(), sized(40, 200)},
		"lz4":    {kgo.Lz4Compression(), sized(40, 100)},
		"zstd":   {kgo.ZstdCompression(), sized(40, 500)},
		"snappy": {kgo.SnappyCompression(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			r, usual := newTrial(t, 32, 1, nil), delivered(spaces(900_000), 900_000)
			r.produce(c.codec, 1<<30-mebibyte, times(c.records, usual), times(1, refused(spaces(17*mebibyte), tooLarge)), times(c.records, usual), times(100, small))
			r.run()
		})
	}
}

func TestEmptyHeaders(t *testing.T) {
	withHeaders := func(in input, n int) input {
		in.Record = &kgo.Record{Value: small.Value, Headers: make([]kgo.RecordHeader, n)}
		return in
	}
	r := newTrial(t, 64, 1, nil)
	r.produce(kgo.ZstdCompression(), usualBatch,
		times(sized(60, 300), withHeaders(small, 100_000)), times(1, withHeaders(refused(nil, tooLarge), 450_000)), times(10, small))
	r.run()
}

func TestEmptyStructsWithManyFields(t *testing.T) {
	r, wide := newTrial(t, 64, 1, envelopes), structOf(optionalFields(200, "f"))
	r.produce(kgo.NoCompression(), usualBatch,
		times(sized(120, 2000), delivered(arrayEnvelope(wide, 250, "{}", 0), 250*200*len(`"f0":null`))),
		times(sized(8, 100), refused(arrayEnvelope(wide, 8000, "{}", 800_000), tooLarge)),
		times(sized(4, 100), delivered(arrayEnvelope(wide, 2500, "{}", 300_000), 2500*200*len(`"f0":null`))),
		times(10, smallEnvelope))
	r.run()
}

func TestANewSchemaInEachRecord(t *testing.T) {
	r := newTrial(t, 64, 1, envelopes.With(props{
		"transforms": "mark", "transforms.mark.type": "org.apache.kafka.connect.transforms.InsertField$Value", "transforms.mark.offset.field": "offset",
	}))
	var inputs []input
	for i := range sized(800, 6000) {
		inputs = append(inputs, delivered(testbed.Envelope(structOf(optionalFields(1000, fmt.Sprintf("s%df", i))), []byte("{}")), 1000*len(`"s0f0":null`)))
	}
	r.produce(kgo.Lz4Compression(), usualBatch, inputs)
	r.run()
}

func TestWhatATransformAdds(t *testing.T) {
	r := newTrial(t, 32, 1, props{"transforms": "flat", "transforms.flat.type": "org.apache.kafka.connect.transforms.Flatten$Value"})
	// Each flattened name begins with its parent's.
	nested := func(fields int) []byte {
		members := make([]string, fields)
		for i := range members {
			members[i] = fmt.Sprintf(`"%d":0`, i)
		}
		return []byte(`{"` + strings.Repeat("p", 1000) + `":{` + strings.Join(members, ",") + `}}`)
	}
	r.produce(kgo.NoCompression(), usualBatch,
		times(sized(150, 3000), delivered(nested(1000), 1_000_000)), times(1, refused(nested(16_400), tooLarge)), times(10, small))
	r.run()
}

func TestAnExpressionThatMultiplies(t *testing.T) {
	r := newTrial(t, 32, 1, props{
		"transforms":                  "fill,match",
		"transforms.fill.type":        "lockstep.transforms.ComputeField$Value",
		"transforms.fill.field":       "filled",
		"transforms.fill.expression":  "value.text.replace('{n}', value.name)",
		"transforms.match.type":       "lockstep.transforms.ComputeField$Value",
		"transforms.match.field":      "matched",
		"transforms.match.expression": "value.name.matches(value.pattern)",
	})
	record := func(text, name, pattern string) []byte {
		return fmt.Appendf(nil, `{"text":%q,"name":%q,"pattern":%q}`, text, name, pattern)
	}
	usual, long := delivered(record("Dear {n}", "Ada", "A.*"), 70), strings.Repeat("a", 300_000)
	r.produce(kgo.NoCompression(), usualBatch,
		times(3, usual), times(3, refused(record(strings.Repeat("{n}", 100_000), long, "a"), "cost limit exceeded")),
		times(3, usual), times(3, refused(record("", long, strings.Repeat("(a*)", 50_000)+"b"), "cost limit exceeded")), times(3, usual))
	r.run()
}

func TestStalledTasks(t *testing.T) {
	const tasks = 50
	budgets := []int{32}
	if testbed.Full() {
		budgets = append(budgets, 256)
	}
	for _, budget := range budgets {
		t.Run(strconv.Itoa(budget), func(t *testing.T) {
			r, record := newTrial(t, budget, tasks, props{"tasks.max": strconv.Itoa(tasks)}), delivered(spaces(10_000), 10_000)
			var inputs []input
			for p := range int32(tasks) {
				record.Partition = p
				inputs = append(inputs, times(sized(300, 2000), record)...)
			}
			r.produce(kgo.Lz4Compression(), usualBatch, inputs)

			r.index.stalled.Lock()
			resume := sync.OnceFunc(r.index.stalled.Unlock)
			defer resume()
			r.start()
			r.awaitStall(tasks)
			resume()
			r.judge()
		})
	}
}

// awaitStall returns once there are that many bulks without an answer, and the worker's memory has stopped growing.
func (r *trial) awaitStall(bulks int64) {
	const calmLooks = 15
	last, calm := 0, 0
	eventually(r.T, func(context.Context) error {
		peak, err := r.peak()
		if calm++; peak > last+mebibyte || r.index.bulks.Load() < bulks {
			last, calm = peak, 0
		}
		if err = errors.Join(err, r.withinBudget()); err == nil && calm < calmLooks {
			err = fmt.Errorf("%d bulks are waiting, and the worker has %d bytes", r.index.bulks.Load(), peak)
		}
		return err
	})
}

func TestWithoutToleranceTheTaskNamesTheRecord(t *testing.T) {
	// A second request in flight could hold the records that follow the bad one.
	r := newTrial(t, 32, 1, props{"errors.tolerance": "none", "max.in.flight.requests": "1"})
	r.produce(kgo.ZstdCompression(), 1<<30-mebibyte, times(3, small), times(1, refused(spaces(sized(100, 900)*mebibyte), tooLarge)), times(3, small))
	r.start()
	var failure error
	eventually(t, func(ctx context.Context) error {
		status, err := r.worker.Status(ctx, r.topic())
		if failure = status.Failure(); failure == nil {
			return errors.Join(r.withinBudget(), err, errors.New("the task still runs"))
		}
		return r.withinBudget()
	})
	if place := "topic " + r.topic() + ", partition 0, offset 3"; !strings.Contains(failure.Error(), place) || !strings.Contains(failure.Error(), tooLarge) {
		t.Errorf("the task failed with %v", failure)
	}
	if left, err := r.kafka.Lag(t.Context(), r.Group(), r.topic()); left != 4 || r.index.counter.Items() != 3 {
		t.Errorf("%d records are stored and %d are left (%v), want 3 and 4", r.index.counter.Items(), left, err)
	}
}
