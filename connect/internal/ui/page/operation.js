// Work on a connector that first says what it will change, then asks, and shows its progress.

import { act } from "./actions.js";
import { ask } from "./dialog.js";
import { redraw } from "./dom.js";
import { request } from "./resource.js";
import { failure, progress } from "./widgets.js";

/**
 * Resolves to whether the work was done.
 *
 * - `choices()`, if given, is asked first. It returns {detail, off}, with inputs in the detail.
 * - `plan(report, signal)` asks the worker what would change, and changes nothing. The signal says that the user has left.
 * - `question(plan)` returns {detail, verb, harmless, off}. It has no verb if there is nothing to do.
 * - `send(plan, report)` does the work, and `done` says how it went, as for `act`.
 */
export async function operate({ title, choices, plan, question, send, done }) {
  if (choices && !(await ask(() => ({ title, verb: "Next", harmless: true, ...choices() })))) return false;

  const left = new AbortController();
  let step = { text: "Working out what would change…" };
  const report = (next) => {
    step = next;
    redraw();
  };
  const planned = request(() => plan(report, left.signal));
  const agreed = await ask(() => {
    if (planned.loading) return { title, detail: progress(step) };
    return planned.error ? { title, detail: failure(planned.error.message) } : { title, ...question(planned.value) };
  });
  left.abort();
  return agreed && act({ send: (report) => send(planned.value, report), done });
}
