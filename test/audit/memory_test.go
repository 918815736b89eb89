//go:build e2e

package audit

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/lockstep/lockstep/internal/testbed"
)

// TestMemory gives the figures of docs/audit.md.
func TestMemory(t *testing.T) {
	testbed.NeedFull(t, "audits a large topic")
	c := newCluster(t)
	peak := func(records int) uint64 {
		p := c.newPipeline(t)
		// An index that only stores documents fills several times as fast.
		must(t, p.useOpenSearch(t).Do(t.Context(), http.MethodPut, "/"+p.Name+"/_mapping", map[string]bool{"dynamic": false}, nil))
		must(t, c.kafka.Produce(t.Context(), p.Name, testbed.NumberedRecords(records)))
		p.deliver(t)

		var stdout bytes.Buffer
		command := auditCommand(t, "--json", "--config", writeProperties(t, c.config), p.Name)
		command.Stdout = &stdout
		must(t, command.Start())
		// The peak that wait reports would be this process's, if that is higher.
		var highest uint64
		process, err := procfs.NewProc(command.Process.Pid)
		must(t, err)
		for range time.Tick(20 * time.Millisecond) {
			status, err := process.NewStatus()
			if err != nil || status.VmHWM == 0 {
				break
			}
			highest = status.VmHWM
		}
		_ = command.Wait() // Its status is checked below.
		result{stdout: stdout.String(), status: command.ProcessState.ExitCode()}.expect(t, counts{"judged": records})
		t.Logf("%d records: a peak RSS of %d MiB, and %v of CPU", records, highest>>20, command.ProcessState.UserTime()+command.ProcessState.SystemTime())
		return highest
	}
	if few, many := peak(100_000), peak(1_000_000); many > few*5/4 {
		t.Errorf("ten times the records took %d bytes in place of %d", many, few)
	}
}
