package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/connect/internal/remote"
)

func folderOf(t *testing.T, files props) string {
	folder := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func (w *testWorker) mustRun(args ...string) outcome {
	w.t.Helper()
	got := w.connectors(args...)
	if got.err != nil {
		w.t.Fatalf("%s: %v\n%s%s", args, got.err, got.said, got.out)
	}
	return got
}

func TestApplyChangesOnlyWhatDiffers(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	class := sinkProps("in")["connector.class"]
	inYAML := "name: y\nconfig:\n  connector.class: " + class + "\n  topics: in\n  db.password: "
	files := props{
		"j.json":       `{"name": "j", "initial_state": "STOPPED", "config": ` + jsonOf(sinkProps("in")) + `}`,
		"p.properties": "name=p\ntopics=in\nconnector.class=" + class,
		"y.yml":        inYAML + secretMark, "notes.txt": "", ".hidden.json": "",
	}
	folder := folderOf(t, files)
	got := w.connectors("diff", folder)
	must(t, equal(failureStatus([]string{"connectors", "diff", folder}, got.err), 1))
	contains(t, got.out+got.said, "is new, and is to be STOPPED", "+ db.password=[hidden]", "Passed over "+folder+"/notes.txt")
	must(t, equal(errors.Is(w.connectors("apply", folder).err, errDeclined), true))
	must(t, equal(w.expect(200, "GET", "/connectors", "").body, "[]"))

	got = w.mustRun("apply", folder, "--yes", "--wait")
	contains(t, got.out, "Created j.\nCreated p.\nCreated y.\n", "STOPPED", "1 running")
	contains(t, got.said, "Warning: db.password")
	contains(t, w.mustRun("diff", folder).out, "3 of 3")
	must(t, equal(w.mustRun("apply", folder).out, "j is unchanged.\np is unchanged.\ny is unchanged.\n"))
	w.mustRun("diff", saved(t, "y.yaml", inYAML+`"[hidden]"`))

	// Replies hide both passwords alike.
	folder = folderOf(t, with(files, props{"y.yml": inYAML + secretMark + "2"}))
	got = w.mustRun("apply", folder, "--yes")
	must(t, equal(got.out, "j is unchanged.\np is unchanged.\nUpdated y.\n"))
	contains(t, got.said, "  - db.password=[hidden]\n  + db.password=[hidden]\n")
	must(t, equal(strings.Contains(got.said, secretMark), false))
	w.mustRun("diff", folder)
	contains(t, w.expect(200, "POST", "/lockstep/connectors/p/diff", jsonOf(sinkProps("out"))).body, `{"key":"topics","from":"in","to":"out"}`)
}

// slowYes agrees once it has done something else.
type slowYes func()

func (meanwhile slowYes) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "y\n"), nil
}

func TestApplyDoesNotUndoAChangeThatItHasNotShown(t *testing.T) {
	w := startBroker(t).startWorker(nil, (&memorySink{}).plugin())
	w.create("c", sinkProps("in"))
	file := saved(t, "c.json", jsonOf(with(sinkProps("mine"), props{"name": "c"})))
	got := operate(t, nil, slowYes(func() { w.send("PATCH", "/connectors/c/config", `{"topics": "theirs"}`) }), "apply", file, "--url", w.url)
	contains(t, fmt.Sprint(got.out, got.err), "c was not applied", "has changed since it was read")
	contains(t, w.expect(200, "GET", "/connectors/c/config", "").body, "theirs")
}

func TestAnInitialStateAmongAConfigsKeysCounts(t *testing.T) {
	w := startBroker(t).startWorker(nil, (&memorySink{}).plugin())
	w.mustRun("apply", "--yes", folderOf(t, props{
		"j.json":       jsonOf(with(sinkProps("in"), props{"name": "j", "initial_state": "STOPPED"})),
		"p.properties": "name=p\nconnector.class=MemorySink\ntopics=in\ninitial_state=stopped ",
		"y.yaml":       "name: y\nconfig: {connector.class: MemorySink, topics: in, initial_state: STOPPED}",
	}))
	for _, name := range []string{"j", "p", "y"} {
		c, err := w.node.Connector(name)
		must(t, err)
		must(t, equal(c.Target, "STOPPED"))
	}
}

func TestApplyChangesNothingUnlessAllFilesAreGood(t *testing.T) {
	w := startBroker(t).startWorker(nil, (&memorySink{}).plugin())
	good := jsonOf(with(sinkProps("in"), props{"name": "a"}))
	for want, bad := range map[string]props{
		"tasks.max":               {"b.json": jsonOf(with(sinkProps("in"), props{"name": "b", "tasks.max": "many"}))},
		"Absent":                  {"b.properties": "name=b\nconnector.class=Absent"},
		"has no connector.class":  {"b.properties": "name=b"},
		"is in quotes":            {"b.properties": "name=\"b\"\nconnector.class=MemorySink\ntopics=in"},
		"a.json too":              {"b.json": good},
		"has no name":             {"b.json": jsonOf(sinkProps("in"))},
		"its config says":         {"b.yaml": "name: b\nconfig: {name: c}"},
		"b.yaml has no connector": {"b.yaml": "# Nothing yet\n---\n"},
		"a stored password":       {"b.json": jsonOf(with(sinkProps("in"), props{"name": "b", "db.password": "[hidden]"}))},
	} {
		contains(t, fmt.Sprint(w.connectors("apply", "--yes", folderOf(t, with(bad, props{"a.json": good}))).err), want)
	}
	must(t, equal(w.expect(200, "GET", "/connectors", "").body, "[]"))

	contains(t, w.connectors("diff", saved(t, "q.properties", "name=q\npassword='x'")).said, "the quotes are part of the value of password")
	unnamed := saved(t, "piped", "name: a\ntopics: 'in'")
	err := w.connectors("diff", unnamed).err
	contains(t, fmt.Sprint(err), "give --format")
	must(t, equal(failureStatus([]string{"connectors", "diff", unnamed}, err), 2))
	contains(t, w.connectors("diff", unnamed, "--format", "yaml").out, "+ topics=in\n")
	contains(t, fmt.Sprint(w.connectors("diff", t.TempDir()).err), "has no connector's file")
}

func TestCommandsReportTheOutcomeAndNotTheRequest(t *testing.T) {
	b := startBroker(t)
	b.topic("in", 1)
	b.produce(values("in", 0, "1", "{not json", "3")...)
	w := b.startWorker(nil, (&memorySink{}).plugin())
	strict := with(with(sinkProps("in"), schemalessJSON), props{"name": "c"})
	const failure = "task 0 of c has failed: Tolerance exceeded"
	contains(t, fmt.Sprint(w.connectors("apply", "--yes", "--wait", saved(t, "c.json", jsonOf(strict))).err), failure)
	contains(t, fmt.Sprint(w.connectors("restart", "c", "--yes").err), failure)
	contains(t, w.mustRun("status", "c").out, "c is RUNNING on "+w.id+", with a lag of 2.", "Task 0 is FAILED", "offset 1")
	contains(t, fmt.Sprint(w.connectors("pause", "absent", "--yes").err), "has no connector absent")

	w.mustRun("apply", "--yes", "--wait", saved(t, "c.json", jsonOf(with(strict, props{"errors.tolerance": "all"}))))
	for _, step := range [][2]string{{"pause", "PAUSED [PAUSED]"}, {"stop", "STOPPED []"}, {"resume", "RUNNING [RUNNING]"}} {
		var c remote.Connector
		must(t, json.Unmarshal([]byte(w.mustRun(step[0], "c", "--yes", "--json").out), &c))
		var tasks []remote.State
		for _, task := range c.Tasks {
			tasks = append(tasks, task.State)
		}
		must(t, equal(fmt.Sprint(c.State, " ", tasks), step[1]))
	}
	must(t, equal(strings.Fields(w.mustRun("list").out)[6:11], []string{"c", "sink", "RUNNING", "1", "running"}))
	must(t, equal(w.mustRun("continue", "c", "--yes", "--wait=false").out, "Asked c to continue.\n"))
}
