package transform

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
)

func routed(t *testing.T, transform connect.Transform, topic, instant string) string {
	t.Helper()
	timestamp, err := time.Parse(time.RFC3339, instant)
	if err != nil {
		t.Fatal(err)
	}
	// Without a converter, decoding would panic.
	undecoded := new(connect.Decoder).Defer([]byte("x"))
	record := connect.Record{Topic: topic, Timestamp: timestamp, Key: undecoded, Value: undecoded}
	if keep, err := transform.Apply(t.Context(), &record); !keep || err != nil {
		t.Fatalf("%s: kept %t, %v", topic, keep, err)
	}
	return record.Topic
}

const epoch = "1970-01-01T00:00:00Z"

func TestRegexRouter(t *testing.T) {
	router := configured(t, "RegexRouter", props{"regex": `db\.(?<schema>\w+)\.(\w+)`, "replacement": "$2_${schema}"})
	for range 2 {
		for topic, want := range map[string]string{"db.shop.orders": "orders_shop", "my.db.shop.orders": "my.db.shop.orders"} {
			if got := routed(t, router, topic, epoch); got != want {
				t.Errorf("%s went to %s, want %s", topic, got, want)
			}
		}
	}
	for n := range 2 * maxCachedNames {
		routed(t, router, strconv.Itoa(n), epoch)
	}
	if size := len(router.(*regexRouter).routes.attempts.results); size > maxCachedNames {
		t.Errorf("the cache holds %d topics", size)
	}
}

func TestTimestampRouterFollowsEachRecord(t *testing.T) {
	router := configured(t, "TimestampRouter", nil)
	for _, c := range []struct{ topic, instant, want string }{
		{"a", epoch, "a-19700101"},
		{"a", "2024-02-29T23:59:59.999Z", "a-20240229"},
		{"b", "2024-02-29T00:00:00Z", "b-20240229"},
		{"a", "2024-03-01T00:00:00Z", "a-20240301"},
		{"a", "2024-03-01T00:30:00+01:00", "a-20240229"},
	} {
		if got := routed(t, router, c.topic, c.instant); got != c.want {
			t.Errorf("%s at %s went to %s, want %s", c.topic, c.instant, got, c.want)
		}
	}

	record := connect.Record{Topic: "a"}
	if _, err := router.Apply(t.Context(), &record); err == nil || record.Topic != "a" {
		t.Errorf("a record without a timestamp went to %s, %v", record.Topic, err)
	}
}

func TestTimestampFormatsAsTheJDK(t *testing.T) {
	for _, c := range []struct{ pattern, instant, want string }{
		{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-01-02T03:04:05.006Z", "2024-01-02T03:04:05.006Z"},
		{"y yy yyy yyyyy G", "2005-01-02T00:00:00Z", "2005 05 2005 02005 AD"},
		{"M MM MMM MMMM LLL", "2024-09-01T00:00:00Z", "9 09 Sep September Sep"},
		{"E EEEE u F W D", "2024-09-08T00:00:00Z", "Sun Sunday 7 2 2 252"},
		{"YYYY-ww yyyy", "2024-12-29T00:00:00Z", "2025-01 2024"},
		{"YYYY-ww", "2022-12-31T00:00:00Z", "2022-53"},
		{"H k K h a", "2024-01-01T00:00:00Z", "0 24 0 12 AM"},
		{"H k K h a", "2024-01-01T12:00:00Z", "12 12 0 12 PM"},
		{"S SSSS", "2024-01-01T00:00:00.042Z", "0 0420"},
		{"z zzzz Z", epoch, "UTC Coordinated Universal Time +0000"},
		{"h 'o''clock' '' é", epoch, "12 o'clock ' é"},
	} {
		router := configured(t, "TimestampRouter", props{"topic.format": "${timestamp}|${topic}|${timestamp}", "timestamp.format": c.pattern})
		if got := routed(t, router, "$1", c.instant); got != c.want+"|$1|"+c.want {
			t.Errorf("%s: got %s, want %s", c.pattern, got, c.want)
		}
	}
}

func BenchmarkRouters(b *testing.B) {
	for _, name := range []string{"RegexRouter", "TimestampRouter"} {
		b.Run(name, func(b *testing.B) {
			router := configured(b, name, props{"regex": "(.*)", "replacement": "new-$1"})
			ctx, record := b.Context(), connect.Record{Timestamp: time.Now()}
			b.ReportAllocs()
			for b.Loop() {
				record.Topic = "orders"
				if _, err := router.Apply(ctx, &record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// A topic's name can come from a record's field.
func TestPatternsAreNotMatchedAgainstHugeNames(t *testing.T) {
	record := recordOf(t, "", "{}")
	record.Topic = strings.Repeat("a", 4097)
	const want = "error: has 4097 bytes"
	expect(t, "RegexRouter", outcome(t, configured(t, "RegexRouter", props{"regex": "(a)*", "replacement": "b"}), record), want)
	expect(t, "TimestampRouter", outcome(t, configured(t, "TimestampRouter", nil), record), want)
	_, err := configuredAs[connect.Predicate](t, "TopicNameMatches", props{"pattern": "a*"}).Test(t.Context(), record)
	expect(t, "TopicNameMatches", fmt.Sprint("error: ", err), want)
}
