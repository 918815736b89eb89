// How the page changes anything: it may ask first, sends one request at a time, and says how that went.

import { cluster } from "./cluster.js";
import { ask } from "./dialog.js";
import { h, mount, redraw } from "./dom.js";
import { button, progress } from "./widgets.js";

const noticeTime = 5000;
let notice = null;
/** How far the change that is under way has come, or null if there is none. */
let pending = null;

mount(document.getElementById("notice"), () => {
  if (pending?.text) return h("div.card.working", null, progress(pending));
  return notice && h("div.card", { class: notice.failed ? "bad" : notice.working && "working" }, h("span", null, notice.text), button("Dismiss", () => (notice = null)));
});

// A failure is about the view in which it came.
addEventListener("hashchange", () => {
  if (notice?.failed) notice = null;
});

/** A failure stays until it is dismissed, and so does the outcome of long work. */
function tell(told) {
  notice = told;
  redraw();
  if (told.failed || told.working || pending?.text) return;
  setTimeout(() => {
    if (notice === told) notice = null;
    redraw();
  }, noticeTime);
}

/** Shows a text until the outcome is known, as {text, failed}, unless the user has gone on to something else. */
async function follow(text, outcome) {
  const waiting = { text, working: true };
  tell(waiting);
  const told = await outcome();
  if (notice === waiting) tell(told);
}

export const busy = () => pending !== null;

/**
 * Sends a change, once the user has agreed to `confirm` if there is one. Resolves to whether it was made.
 * `send` gets a function that shows its progress, as {text, done, total}. `done` is a text, or makes one of what `send` resolves to.
 * A change that shows its effect only later has an `outcome`, which finds that out.
 */
export async function act({ confirm, send, done, outcome }) {
  if (pending || (confirm && !(await ask(confirm)))) return false;
  pending = {};
  notice = null;
  redraw();
  try {
    const result = await send((step) => {
      pending = step;
      redraw();
    });
    await cluster.load();
    const text = typeof done === "function" ? done(result) : done;
    if (outcome) follow(text, outcome);
    else tell({ text });
    return true;
  } catch (error) {
    tell({ text: error.message, failed: true });
    return false;
  } finally {
    pending = null;
    redraw();
  }
}
