//go:build e2e

package ui

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lockstep/lockstep/internal/testbed"
)

func TestCreatingWithValidationAndPreview(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.produce(kgo.StringRecord(`{"id":9007199254740993,"note":"` + markup + `"}`))
	file := w.fileSink("in")["file"]

	p := openTab(t, w.URL+"/ui/")
	p.click("New connector")
	p.click("FileStreamSink")
	p.see(".verdict", "to fix", "Must configure one of topics or topics.regex")
	p.click("Create")
	p.see("#notice", "invalid")
	p.expect(false, `() => document.querySelector("#notice").innerText.includes("endpoint")`)
	p.click("Workers")
	p.count("#notice .card", 0)
	p.visit(w.URL + "/ui/#/new")

	p.fill("name", "made/here")
	p.fill("topics", "in")
	p.fill("tasks.max", "many")
	p.see(".field", "tasks.max", "Not a number")
	p.fill("tasks.max", "2")
	p.fill("Find a key", "file")
	p.fill("file", file)
	p.fill("Find a key", "")

	// A transform's keys come with its class.
	p.fill("transforms", "ta")
	p.see(".field", "transforms.ta.type")
	p.fill("transforms", "tag")
	p.fill("transforms.tag.type", "org.apache.kafka.connect.transforms.InsertField$Value")
	p.count("[id='key-transforms.ta.type']", 0)
	p.fill("Find a key", "static")
	p.fill("transforms.tag.static.field", "site")
	p.fill("transforms.tag.static.value", "north")

	// The verdict changes this field while it has the focus.
	p.fill("Another key", "flush.size")
	p.press("Enter")
	p.expect("key-flush.size", `() => document.activeElement.id`)
	p.press("1")
	p.see(".verdict", "Valid, 1 warning", "flush.size", "No effect")
	p.press("0")

	p.click("Preview")
	p.see(".steps li", "convert", "9007199254740993", markup)
	p.see(".steps li", "tag", `"site":"north"`)
	p.see(".steps li", "output", file)
	p.click("A record of mine")
	p.fill("The record's value", "{")
	p.see(".preview", "before your last change")
	p.click("Run preview")
	p.count(".steps li", 1)
	p.count(".steps .error", 1)
	p.count("main img", 0)
	if _, err := os.Stat(file); err == nil {
		t.Error("the preview has made the file")
	}

	// The draft outlasts a look at another view.
	p.click("Workers")
	p.click("Connectors")
	p.click("New connector")
	p.click("Create")
	p.see("h1", "made/here")
	must(t, equal(w.config("made/here"), props{
		"name": "made/here", "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector", "topics": "in", "tasks.max": "2",
		"file": file, "flush.size": "10", "transforms": "tag", "transforms.tag.type": "org.apache.kafka.connect.transforms.InsertField$Value",
		"transforms.tag.static.field": "site", "transforms.tag.static.value": "north",
	}))
}

func TestEditingNeverSavesAMask(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	// The reader shows what is stored, which the API does not.
	stored := filepath.Join(t.TempDir(), "configs")
	w.create("reader", props{"connector.class": "FileStreamSink", "topics": "connect-configs", "file": stored, "value.converter": stringConverter})
	expectStored := func(texts ...string) {
		t.Helper()
		eventually(t, func(context.Context) error {
			all, _ := os.ReadFile(stored) // It may not be there yet.
			for line := range strings.Lines(string(all)) {
				if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
					return nil
				}
			}
			return fmt.Errorf("no config has %q:\n%s", texts, all)
		})
	}
	w.createStopped("secret", w.fileSink("in").With(props{"db.password": "first", "db.url": "db://me:second@host/a", "old": "1"}))

	p := openTab(t, w.page("secret", "config"))
	p.see(".verdict", "Valid")
	p.expectValue("db.password", "")
	p.click("Preview")
	p.see(".preview", "The topics have no records")
	p.fill("topics", "unwanted")
	p.click("Discard")
	p.see("dialog", "Discard your changes?")
	p.click("Discard")
	p.expectValue("topics", "in")

	p.fill("tasks.max", "3")
	p.click("Remove old")
	p.click("Save 2 changes")
	p.see("dialog", "tasks.max", "old")
	p.click("Save")
	p.see("#notice", "Saved")
	expectStored(`"tasks.max":"3"`, `"first"`, "me:second@")
	must(t, equal(w.config("secret")["old"], ""))

	// A mask with more around it stands for nothing.
	p.see("aside button[aria-disabled]", "Discard")
	p.click("JSON")
	var text string
	p.do(&text, `() => document.querySelector("textarea").value`)
	p.fill("The config as JSON", strings.Replace(text, `"[hidden]"`, `"[hidden]x"`, 1))
	p.see(".verdict", "db.password", "stands for a stored password")
	p.click("Save 1 change")
	p.see("dialog", "db.password")
	p.click("Save")
	p.see("#notice", "stands for a stored password")
	p.click("Dismiss")
	p.fill("The config as JSON", text[1:])
	p.see(".verdict", "Not checked")

	p.fill("The config as JSON", strings.Replace(text, "{", `{"big": 9007199254740993,`, 1))
	p.click("Form")
	p.fill("db.password", "third")
	p.click("Save 2 changes")
	p.see("dialog", "db.password", "••••••")
	p.click("Save")
	expectStored(`"big":"9007199254740993"`, `"third"`, "me:second@")
}

func TestAConnectorThatIsToStayStoppedDoes(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	p := openTab(t, w.URL+"/ui/#/new")
	p.click("Paste JSON")
	const body = `{"name":"pasted","initial_state":"STOPPED","config":{"connector.class":"FileStreamSink","topics.regex":"in.*"}}`
	p.fill("The config as JSON", strings.Replace(body, "initial_state", "initialState", 1))
	p.see(".verdict", "Not checked", "initialState")
	p.fill("The config as JSON", body)
	p.expectValue("Initial state", "STOPPED")
	p.click("A record of mine")
	p.fill("The record's topic", "input")
	p.fill("The record's value", "7")
	p.click("Run preview")
	p.see(".preview article", "input", "7")
	p.click("Create")
	w.awaitState("pasted", "STOPPED")

	p.see("h1", "pasted")
	p.resize(360, 700)
	p.visit(w.URL + "/ui/#/new")
	p.click("FileStreamSink")
	p.expect(true, `() => (`+control+`)("Create").getBoundingClientRect().bottom <= innerHeight`)
	p.fill("topics", "in")
	p.fill("name", "pasted")
	p.see(".verdict", "1 key to fix", "Another connector has this name")
	p.fill("name", "chosen")
	p.do(nil, `() => Object.assign((`+control+`)("Initial state"), { value: "STOPPED" }).dispatchEvent(new Event("input"))`)
	p.click("Workers")
	p.see("h1", "Workers")
	p.visit(w.URL + "/ui/#/new")
	p.click("Create")
	w.awaitState("chosen", "STOPPED")
}

func TestTheFormFindsCredentialsSlipsAndChangesOfGuarantee(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.createStopped("search", props{"connector.class": "OpenSearchSink", "topics": "in", "connection.url": "http://" + testbed.MustFreeAddr(t), "key.ignore": "true"})
	p := openTab(t, w.URL+"/ui/#/new")
	p.see(".classes", "OpenSearchSink")
	p.expect(1, `() => [...document.querySelectorAll(".classes strong")].filter((e) => /^opensearchsink$/i.test(e.innerText)).length`)

	p.visit(w.page("search", "config"))
	p.see(".field", "connection.username")
	p.see(".field", "connection.password")
	p.see(".field", "delivery.guarantee", "Not set, which gives exactly once")
	p.fill("Find a key", "auth")
	p.see(".field", "aws.secret_access_key")
	p.fill("Another key", "delivery.gaurantee")
	p.press("Enter")
	p.fill("delivery.gaurantee", "at_least_once")
	p.see(".verdict", "1 key may be misspelt", "Did you mean delivery.guarantee?")
	p.click("Rename it delivery.guarantee")
	p.see(".verdict", "Valid", "at least once")
	p.click("Set transforms to empty")
	p.click("Save 2 changes")
	p.see("dialog tr", "Guarantee", "exactly once", "at least once")
	p.see("dialog tr", "Strategy", "document_id")
	p.see("dialog tr", "Fails if", "records that it has not read")
	p.click("Save")
	p.see("#notice", "Saved")
	config := w.config("search")
	_, given := config["transforms"]
	must(t, equal([]any{config["delivery.guarantee"], config["transforms"], given}, []any{"at_least_once", "", true}))
}

func TestTypedTextOutlastsAnotherTabAndASlowSave(t *testing.T) {
	t.Parallel()
	w := startWorker(t)
	w.createStopped("c", w.fileSink("in"))
	p := openTab(t, w.page("c", "config"))
	p.click("JSON")
	const broken = `{"topics": "a" "tasks.max": "2"}`
	p.fill("The config as JSON", broken)
	p.click("Offsets")
	p.see(".empty", "No offsets")
	p.click("Config")
	p.expectValue("The config as JSON", broken)
	p.click("Discard")
	p.see("dialog", "Discard your changes?")
	p.click("Discard")

	p.do(nil, `() => {
		const fetchNow = fetch, released = new Promise((resolve) => (window.release = resolve));
		window.fetch = async (url, request) => (request.method === "PATCH" && (await released), fetchNow(url, request));
	}`)
	p.fill("topics", "saved")
	p.click("Save 1 change")
	p.click("Save")
	p.fill("tasks.max", "5")
	p.do(nil, `() => release()`)
	p.see("#notice", "Saved")
	p.expectValue("tasks.max", "5")
	p.click("Save 1 change")
	p.click("Save")
	eventually(t, func(context.Context) error {
		config := w.config("c")
		return equal(config["topics"]+" "+config["tasks.max"], "saved 5")
	})
}
