//go:build e2e

package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// markup must show as it is. As elements, it would add an image to the page.
const markup = `<img src=x onerror=alert(1)>`

func TestAConnectorsLifeByKeyboard(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	p := openTab(t, w.URL+"/ui/")
	p.see(".empty", "No connectors yet")

	const name = `a/b?c=1#d %2F 100% "é" ` + markup
	w.create(name, w.fileSink("in"))
	p.see("tr", name, "Running", "at least once", "1/1")
	p.count("main img", 0)
	use := func(control string) {
		t.Helper()
		p.tabTo(control)
		p.press("Enter")
	}
	use(name)
	p.see("h1", name)
	p.call("Page.reload", nil, nil)

	for _, step := range [][2]string{{"Pause", "PAUSED"}, {"Resume", "RUNNING"}, {"Stop", "STOPPED"}, {"Resume", "RUNNING"}} {
		use(step[0])
		w.awaitState(name, step[1])
	}

	// Enter alone must not delete, and neither must Escape.
	for _, key := range []string{"Enter", "Escape"} {
		use("Delete")
		p.see("dialog", "Delete "+name+"?")
		p.press(key)
		p.count("dialog[open]", 0)
		p.awaitPoll()
		must(t, equal(w.names(), []string{name}))
	}
	use("Delete")
	p.see("dialog", "Delete "+name+"?")
	use("Delete")
	p.see(".empty", "No connectors yet")
	must(t, equal(w.names(), []string{}))

	p.visit(w.page(name, ""))
	p.see(".empty", "no such connector", name)
}

func TestADoubleClickPausesAndBackClosesAQuestion(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.create("a", w.fileSink("in"))
	w.create("b", w.fileSink("in"))
	p := openTab(t, w.page("a", ""))
	p.click("Pause")
	p.see(".toolbar .badge", "Paused")
	p.do(nil, `() => { (`+control+`)("Resume").dispatchEvent(new MouseEvent("click", { detail: 2 })); }`)
	p.awaitPoll()
	p.awaitPoll()
	p.see(".toolbar .badge", "Paused")

	p.visit(w.page("b", ""))
	p.see("h1", "b")
	p.click("Delete")
	p.see("dialog", "Delete b?")
	p.do(nil, `() => history.back()`)
	p.see("h1", "a")
	p.count("dialog[open]", 0)
}

func TestTasksInTroubleAreShownAndRestarted(t *testing.T) {
	t.Parallel()
	// Only the buttons restart anything while the test runs.
	w := startWorker(t, "CONNECT_TASK_RESTART_BACKOFF_MS=3570000", "CONNECT_TASK_RESTART_BACKOFF_MAX_MS=3570000")
	w.produce(kgo.StringRecord("not JSON"))
	w.create("choked", w.fileSink("in"))
	// The file's directory is missing, and its name gets into the trace.
	dir := filepath.Join(w.Dir(), markup)
	w.create("homeless", w.fileSink("other").With(props{"file": filepath.Join(dir, "out"), "tasks.max": "2"}))

	p := openTab(t, w.URL+"/ui/")
	p.see("tbody tr:first-child", "choked", "Failed", "For ", "offset 0")
	p.see("tbody tr", "homeless", "Restarting", markup)
	p.click("Errors2")
	p.see(".incident.failed", "choked task 0", "since")
	p.see(".incident.restarting", "homeless tasks 0, 1", "since", "Restarts by itself in 5", markup)
	p.count("main img", 0)

	p.click("homeless")
	must(t, os.Mkdir(dir, 0o700))
	p.click("Restart task 1")
	p.see("tbody tr:nth-child(2)", "Running")
	p.see("tbody tr:nth-child(1)", "Restarting")
	p.click("Restart")
	p.count("tbody .badge.running", 2)
}

func TestDeadLettersAreShownAsText(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.produce(kgo.StringRecord("1"),
		&kgo.Record{Key: []byte{0xff, 0xfe}, Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: "<b>trace</b>", Value: []byte("<i>7</i>")}}})
	w.create("tolerant", w.fileSink("in").With(props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead", "errors.deadletterqueue.context.headers.enable": "true",
	}))
	w.create("strict", w.fileSink("other"))

	p := openTab(t, w.URL+"/ui/#/errors")
	p.see("section", "Bad records", "tolerant")
	p.click("tolerant")
	p.see(".letter", markup, "//4=", "in base64", "topic in, partition 0, offset 1")
	p.click("12 headers")
	p.see(".letter details", "<b>trace</b>", "<i>7</i>")
	p.count("main :is(img, b, i)", 0)

	p.visit(w.page("strict", "dead-letters"))
	p.see(".empty", "No dead-letter queue")

	// The policy would stop markup, should it ever get that far.
	p.expect("TypeError", `() => { try { document.body.innerHTML = "<p>"; } catch (error) { return error.name; } }`)
	p.awaitFault("TrustedHTML")
}

func (w *worker) expectOffsets(name string, want ...string) {
	w.t.Helper()
	eventually(w.t, func(ctx context.Context) error {
		var reply struct {
			Offsets []struct{ Offset json.RawMessage }
		}
		if err := w.Do(ctx, "GET", connectorPath(name)+"/offsets", nil, &reply); err != nil {
			return err
		}
		var got []string
		for _, entry := range reply.Offsets {
			got = append(got, string(entry.Offset))
		}
		return equal(got, want)
	})
}

func TestOffsetsKeepAllTheirBits(t *testing.T) {
	t.Parallel()
	const odd, largest = 9007199254740993, "9223372036854775807" // No float64 is either.
	w := startWorker(t)
	w.produce(kgo.StringRecord("1"), kgo.StringRecord("2"))
	w.create("sink", w.fileSink("in"))
	w.expectOffsets("sink", `{"kafka_offset":2}`)

	p := openTab(t, w.page("sink", "offsets"))
	p.see("tr", "in-0", "2")
	p.count("td input", 0)
	p.click("Stop")
	p.fill("New offset of in-0", "1")
	p.awaitPoll()
	p.click("Alter offsets")
	p.click("Alter")
	w.expectOffsets("sink", `{"kafka_offset":1}`)
	// Only another tool can set an offset past the end.
	must(t, w.kafka.Admin(func(admin *kadm.Client) error {
		var offsets kadm.Offsets
		offsets.AddOffset("in", 0, odd, -1)
		return admin.CommitAllOffsets(t.Context(), "connect-sink", offsets)
	}))
	p.see("main td", strconv.Itoa(odd))

	p.click("Reset all")
	p.click("Reset")
	p.see("tr", "in-0\t0\t2\t–")
	w.expectOffsets("sink")

	file := filepath.Join(t.TempDir(), "in")
	w.createStopped("source", props{"connector.class": "FileStreamSource", "topic": "out", "file": file})
	p.visit(w.page("source", "offsets"))
	p.see("h1", "source")
	partition, offset := fmt.Sprintf(`{"filename":%q}`, file), `{"position":`+largest+`}`
	p.click("Add a partition")
	p.fill("New partition", partition)
	p.fill("New offset of "+partition, offset)
	p.click("Alter offsets")
	p.click("Alter")
	w.expectOffsets("source", offset)
	p.see("main td", offset)

	p.click("Add a partition")
	p.fill("New partition", " "+partition)
	p.fill("New offset of  "+partition, `{"position":1}`)
	p.see("td .error", "has a row already")
	p.click("Discard")

	p.fill("New offset of "+partition, "")
	p.click("Alter offsets")
	p.see("dialog", "cleared")
	p.click("Alter")
	w.expectOffsets("source")
}
