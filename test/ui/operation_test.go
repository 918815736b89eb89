//go:build e2e

package ui

import "testing"

func TestAnOperationPlansAsksAndShowsProgress(t *testing.T) {
	t.Parallel()
	p := openTab(t, startWorker(t).URL+"/ui/")
	p.see(".empty")
	// The test ends each step, by calling finish or fail.
	start := func() {
		p.do(nil, `async () => {
			const { operate } = await import("./operation.js");
			const step = (report, text) => new Promise((finish, fail) => {
				Object.assign(window, { finish, fail });
				report({ text, done: 1, total: 4 });
			});
			operate({
				title: "Sweep?",
				choices: () => ({ detail: "Which rooms?" }),
				plan: (report, signal) => step(report, "Counting", (window.signal = signal)),
				question: (rooms) => ({ detail: rooms + " rooms", verb: "Sweep" }),
				send: (rooms, report) => step(report, "Sweeping " + rooms),
				done: (swept) => "Swept " + swept,
			});
		}`)
		p.see("dialog", "Sweep?", "Which rooms?")
		p.click("Next")
		p.see("dialog", "Counting")
	}

	start()
	p.do(nil, `() => fail(new Error("No broom."))`)
	p.see("dialog [role=alert]", "No broom.")
	p.count("dialog .primary", 0)
	p.click("Close")

	start()
	p.do(nil, `() => { location.hash = "#/workers"; }`)
	p.count("dialog[open]", 0)
	p.expect(true, `() => signal.aborted`)

	start()
	p.do(nil, `() => finish(4)`)
	p.see("dialog", "4 rooms")
	p.click("Sweep")
	p.see("#notice", "Sweeping 4")
	p.expect(0.25, `() => document.querySelector("#notice progress").position`)
	p.do(nil, `() => finish(3)`)
	p.see("#notice", "Swept 3")
}

// A browser reports that a dialog has closed only with its next frame, which a click may come before.
func TestAQuestionRightAfterAnotherGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	p := openTab(t, startWorker(t).URL+"/ui/")
	p.see(".empty")
	for _, first := range []struct{ ending, answer string }{
		{`(` + control + `)("Sweep").click()`, "true"},
		{`(` + control + `)("Cancel").click()`, "false"},
		{`dialog.close()`, "false"}, // As Escape does.
	} {
		p.do(nil, `async () => {
			const { ask } = await import("./dialog.js");
			const dialog = document.querySelector("dialog");
			window.answers = [];
			ask({ title: "Sweep?", verb: "Sweep" }).then((agreed) => answers.push(agreed));
			await new Promise(requestAnimationFrame);
			const reported = new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
			`+first.ending+`;
			ask({ title: "Mop?", verb: "Mop" }).then((agreed) => answers.push(agreed));
			await reported;
		}`)
		var answers string
		p.do(&answers, `() => answers.join()`)
		must(t, equal(answers, first.answer))
		p.click("Mop")
		p.expect(first.answer+",true", `() => answers.join()`)
	}
}
