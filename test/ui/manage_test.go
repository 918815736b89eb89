//go:build e2e

package ui

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func expectLines(t *testing.T, file, want string) {
	t.Helper()
	eventually(t, func(context.Context) error {
		text, _ := os.ReadFile(file) // It may not be there yet.
		return equal(string(text), want)
	})
}

func TestDeadLettersAreRedeliveredThroughAMendedConfig(t *testing.T) {
	t.Parallel()
	w := startWorker(t, "CONNECT_OFFSET_FLUSH_INTERVAL_MS=100")
	w.produce(kgo.StringRecord("1"), kgo.StringRecord("not JSON"), kgo.StringRecord("2"))
	config := w.fileSink("in").With(props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"})
	w.create("lines", config)
	w.expectOffsets("lines", `{"kafka_offset":3}`)

	p := openTab(t, w.page("lines", "dead-letters"))
	p.see(".letter", "The record of topic in, partition 0, offset 1", "expected a value")
	p.click("Config")
	p.fill("value.converter", stringConverter)
	p.click("Save 1 change")
	p.click("Save")
	p.see("#notice", "Saved")
	p.click("Redeliver")
	p.see("dialog", "It is given 1 record again")
	p.click("Redeliver")
	p.see("#notice", "lines is given 1 record again")
	expectLines(t, config["file"], "1\n2\nnot JSON\n")
}

func TestAConnectorIsMovedFromAnotherCluster(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "lines")
	files := props{"file.allowed.paths": filepath.Dir(file)}
	there, here := newCluster(t, 1, files), newCluster(t, 1, files)
	old := there.start()
	old.create(there.topic, there.sink().With(props{"file": file}))
	there.produce("1", "2")
	old.expectOffsets(there.topic, `{"kafka_offset":2}`)

	p := openTab(t, here.start().URL+"/ui/")
	p.click("Move one here")
	p.fill("The connector's name", "another")
	p.fill("The URL of a worker that has it", old.URL)
	p.click("Next")
	p.see("dialog [role=alert]", "Nothing was changed")
	p.click("Close")
	p.click("Move one here")
	p.fill("The connector's name", there.topic)
	p.see("dialog", "Login")
	p.click("Next")
	p.see("dialog", "its offsets in 1 partition", "It is then running")
	must(t, equal(old.names(), []string{there.topic}))
	p.click("Move")
	p.see("#notice", "Moved "+there.topic)
	p.see("tr", there.topic, "Running")
	there.produce("3")
	expectLines(t, file, "1\n2\n3\n")
	must(t, equal(old.names(), []string{}))
}
