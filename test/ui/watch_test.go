//go:build e2e

package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestStallsLagAndThroughput(t *testing.T) {
	t.Parallel()
	w := startWorker(t, "CONNECT_TASK_STALL_TIMEOUT_MS=3600000") // The page does not wait for that.
	w.produce(slices.Collect(testbed.NumberedRecords(7))...)
	// Nothing listens there.
	w.create("waiting", props{"connector.class": "OpenSearchSink", "topics": "in", "connection.url": "http://" + testbed.MustFreeAddr(t), "key.ignore": "true"})
	w.create("flowing", w.fileSink("in"))

	p := openTab(t, w.URL+"/ui/")
	p.see("tr", "waiting", "Stalled", "For ", "connection refused")
	for _, width := range []int{1280, 760} {
		p.resize(width, 800)
		p.see(".cause", ": connection refused · ")
		p.expect(true, `() => document.querySelector(".fills").clientWidth > 250`)
	}
	p.click("waiting")
	p.see(".incident", "Stalled", "since", "connection refused")
	p.expect("7", `() => document.querySelector(".plot.lag strong").innerText`)

	p.visit(w.page("flowing", ""))
	p.expect("[0 0]", `() => [...document.querySelectorAll(".plot strong")].map((figure) => figure.innerText)`)
	p.awaitPoll()
	must(t, w.kafka.Produce(t.Context(), "in", testbed.NumberedRecords(1)))
	p.expect(true, `() => document.querySelector(".plot.rate .line").getBBox().height > 0`)
	p.see(".facts div", "Records written", "8")
}

func TestABigQuerySinkOnAClosedPortSaysSo(t *testing.T) {
	t.Parallel()
	w := startWorker(t, "CONNECT_TASK_STALL_TIMEOUT_MS=3600000")
	w.produce(slices.Collect(testbed.NumberedRecords(1))...)
	closed := "http://" + testbed.MustFreeAddr(t)
	w.create("waiting", props{
		"connector.class": "BigQuerySink", "topics": "in", "project": "p", "defaultDataset": "d", "keySource": "NONE",
		"bigQueryEndpoint": closed, "bigQueryStorageEndpoint": closed, "gcsEndpoint": closed,
	})
	openTab(t, w.URL+"/ui/").see("tr", "waiting", "Stalled", "connection refused")
}

func TestOffsetsSayThatKafkaIsAway(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.createStopped("far", w.fileSink("in").With(props{"consumer.override.bootstrap.servers": testbed.MustFreeAddr(t)}))
	openTab(t, w.page("far", "offsets")).see("[role=alert]", "Kafka did not give the offsets")
}

func TestRatesComeFromCountersThatMayStartAgain(t *testing.T) {
	t.Parallel()
	p := openTab(t, startWorker(t).URL+"/ui/")
	p.see(".empty")
	// Each reading is a second, a worker and a counter.
	p.expect("[<nil> 50 50 0 <nil> 10 <nil> 5]", `async (readings) => {
		const history = new (await import("./history.js")).History();
		return readings.map(([second, worker_id, records_written]) =>
			history.record([{ name: "c", tasks: [{ id: 0, worker_id, activity: { counters: { records_written } } }] }], second * 1000).rate);
	}`, [][]any{{0, "a", 900}, {2, "a", 1000}, {2.1, "a", 1000}, {4, "a", 1000}, {6, "a", 20}, {8, "a", 40}, {10, "b", 500}, {12, "b", 510}})
}

func TestManyConnectorsKeepFocusSelectionAndTypedText(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	total := 120
	if testbed.Full() {
		total = 1000
	}
	for i := range total {
		w.createStopped(fmt.Sprintf("pipe-%d", i), w.fileSink("in"))
	}
	p := openTab(t, w.URL+"/ui/")
	p.count("tbody tr", 100)
	p.click("Show all")
	p.count("tbody tr", total)
	p.click("pipe-110")
	p.see("h1", "pipe-110")
	p.do(nil, `() => history.back()`)
	p.count("tbody tr", total)

	p.press("/", "p", "e", "-", "1", "1")
	p.awaitPoll()
	p.press("9")
	p.count("tbody tr", 1)
	p.fill("Find by name or class", "")

	// By state, the row that has the focus and the selection now goes to the top.
	p.do(nil, `() => { const link = (`+control+`)("pipe-7"); link.focus(); getSelection().selectAllChildren(link); }`)
	must(t, w.Do(t.Context(), "PUT", "/connectors/pipe-7/resume", nil, nil))
	p.see("tbody tr:first-child", "pipe-7", "Running")
	p.expect("[pipe-7 pipe-7]", `() => [document.activeElement.textContent, getSelection().toString()]`)
	p.see("tbody tr:nth-child(2)", "pipe-0")
}

func TestEveryViewFitsANarrowWindow(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	name := strings.Repeat("long", 40)
	w.produce(kgo.StringRecord(name))
	w.create(name, w.fileSink("in").With(props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}))
	w.expectOffsets(name, `{"kafka_offset":1}`)

	p := newTab(t)
	p.resize(360, 700)
	for url, drawn := range map[string]string{
		w.URL + "/ui/#/": ".sparkline", w.URL + "/ui/#/workers": "section td", w.URL + "/ui/#/errors": ".incident", w.URL + "/ui/#/new": ".classes",
		w.page(name, ""): "td button", w.page(name, "config"): ".verdict", w.page(name, "offsets"): ".verbatim", w.page(name, "dead-letters"): ".letter",
	} {
		p.visit(url)
		p.expect(true, `(drawn) => Boolean(document.querySelector(drawn))`, drawn)
		p.expect("[]", `() => [document.documentElement, ...document.querySelectorAll(".scrolls")].filter((e) => e.scrollWidth > e.clientWidth).map(() => location.hash)`)
	}
}
