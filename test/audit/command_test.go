//go:build e2e

package audit

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func writeProperties(t *testing.T, config props) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.properties")
	must(t, os.WriteFile(path, []byte(config.Lines()), 0o600))
	return path
}

func auditCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := bed.LockstepBinary(t.Context())
	must(t, err)
	return exec.CommandContext(t.Context(), binary, append([]string{"audit"}, args...)...)
}

type result struct {
	stdout, stderr string
	status         int
}

func run(t *testing.T, command *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (r result) mustFailWith(t *testing.T, text string) {
	t.Helper()
	if r.status != 2 || !strings.Contains(r.stderr, text) {
		t.Errorf("got the status %d and %q, want 2 and %q", r.status, r.stderr, text)
	}
}

type report struct {
	Verdict                 string
	Records, Judged, Rows   int
	Missing, Doubled, Stale tally
	NotJudged               []struct {
		Reason string
		Count  int
	} `json:"not_judged"`
	Notes []string
}

type tally struct {
	Count    int
	Examples []example
}

type example struct {
	Topic       string
	Partition   int32
	Offset      int64
	Key, Detail string
}

// counts holds those of a report that are not zero, by the names of findings and reasons.
type counts map[string]int

func (p *pipeline) run(t *testing.T, args ...string) result {
	t.Helper()
	return run(t, auditCommand(t, append([]string{"--config", writeProperties(t, p.config)}, args...)...))
}

// expect audits the connector by its name.
func (p *pipeline) expect(t *testing.T, want counts) report {
	t.Helper()
	return p.run(t, "--json", p.Name).expect(t, want)
}

func (r result) expect(t *testing.T, want counts) (got report) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &got); err != nil {
		t.Fatalf("%v: %+v", err, r)
	}
	found := counts{"judged": got.Judged, "missing": got.Missing.Count, "doubled": got.Doubled.Count, "stale": got.Stale.Count}
	for _, omission := range got.NotJudged {
		found[omission.Reason] = omission.Count
	}
	want = maps.Clone(want)
	late := want["late"] // Those in flight that came after the audit began.
	delete(want, "late")
	for _, c := range []counts{found, want} {
		maps.DeleteFunc(c, func(_ string, n int) bool { return n == 0 })
	}
	verdict, status := "passed", 0
	if want["missing"]+want["doubled"]+want["stale"]+want["dead_lettered"]+want["bad"] > 0 {
		verdict, status = "failed", 1
	} else if want["judged"] == 0 || want["unreadable"]+want["unordered"]+want["in_flight"]-late > 0 {
		verdict, status = "inconclusive", 2
	}
	if !maps.Equal(found, want) || got.Verdict != verdict || r.status != status {
		t.Fatalf("got %v and the status %d, want %v and %d, %s:\n%s%s", found, r.status, want, status, verdict, r.stdout, r.stderr)
	}
	if strings.Contains(r.stderr, "\r") {
		t.Errorf("a progress bar went to a pipe: %q", r.stderr)
	}
	return got
}

var digits = regexp.MustCompile(`\d+`)

// mustName checks that the examples are those of the records.
func (y tally) mustName(t *testing.T, records ...*kgo.Record) {
	t.Helper()
	for _, r := range records {
		id := digits.Find(r.Key[bytes.LastIndexByte(r.Key, ':')+1:])
		if !slices.ContainsFunc(y.Examples, func(x example) bool {
			return x.Topic == r.Topic && x.Partition == r.Partition && x.Offset == r.Offset && (x.Key == string(id) || x.Key == `{"id":`+string(id)+"}")
		}) {
			t.Errorf("the examples %+v lack partition %d, offset %d", y.Examples, r.Partition, r.Offset)
		}
	}
}
