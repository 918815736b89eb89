//go:build e2e

package ui

import (
	"context"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestASinkIsSkippedRepairedAndRewound(t *testing.T) {
	t.Parallel()
	w := startWorker(t, "CONNECT_OFFSET_FLUSH_INTERVAL_MS=100")
	w.produce(kgo.StringRecord("1"), kgo.StringRecord("2"), kgo.StringRecord(markup))
	config := w.fileSink("in")
	w.create("lines", config)

	p := openTab(t, w.page("lines", ""))
	p.click("Skip")
	p.see("dialog", "Topic in, partition 0, offset 2", "No dead-letter queue has the record")
	p.click("Skip")
	p.see("#notice", "Skipped")
	expectLines(t, config["file"], "1\n2\n")

	must(t, os.WriteFile(config["file"], []byte("1\n"), 0o600))
	p.click("Audit")
	p.click("Next")
	p.see("dialog", "failed", "skipped by a user", "removes 0 rows and writes 1 record")
	p.count("dialog img", 0)
	p.click("Repair")
	p.see("#notice", "writes 1 record")
	expectLines(t, config["file"], "1\n2\n")

	p.click("Rewind")
	p.fill("Rewind to", "last week")
	p.click("Next")
	p.see("dialog [role=alert]", "Cannot rewind to")
	p.click("Close")
	eventually(t, func(ctx context.Context) error {
		var errand struct{ State string }
		if err := w.Do(ctx, "GET", "/lockstep/connectors/lines/errand", nil, &errand); err != nil {
			return err
		}
		return equal(errand.State, "done")
	})
	p.click("Rewind")
	p.fill("Rewind to", "earliest")
	p.click("Next")
	p.see("dialog", "up to 3 rows would be there twice")
	p.click("Double the rows")
	p.see("#notice", "Moved lines back by 3 offsets")
	expectLines(t, config["file"], "1\n2\n1\n2\n")
}
