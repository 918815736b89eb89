//go:build e2e

package ui

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

func expectLines(t *testing.T, file, want string) {
	t.Helper()
	eventually(t, func(context.Context) error {
		text, _ := os.ReadFile(file) // It may not be there yet.
		return equal(string(text), want)
	})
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
