// The page's one dialog, in which it asks before it changes anything.

import { h, mount, redraw } from "./dom.js";
import { button } from "./widgets.js";

/** The question that waits for an answer, as {draw, resolve}. */
let asked = null;

const dialog = document.body.appendChild(document.createElement("dialog"));
dialog.setAttribute("aria-labelledby", "question");

mount(dialog, () => {
  if (!asked) return null;
  const { title, detail, verb, harmless, off } = asked.draw();
  return [
    h("h2", { id: "question" }, title),
    detail,
    h("div.buttons", null,
      button(verb ? "Cancel" : "Close", () => answer(false), { autofocus: true }),
      verb && button(verb, () => answer(true), { class: harmless ? "primary" : "primary danger", off })),
  ];
});

function answer(agreed) {
  dialog.close();
  asked?.resolve(agreed);
  asked = null;
}

// This is for Escape. The event comes a frame late, when the next question may be open.
dialog.addEventListener("close", () => dialog.open || answer(false));

// A question is about the view that asked it.
addEventListener("hashchange", () => answer(false));

/**
 * Resolves to whether the user agrees to {title, detail, verb, harmless, off}. Without a verb there is nothing to agree to.
 * A question that changes while it is open is given as a function that returns it.
 */
export function ask(question) {
  answer(false);
  return new Promise((resolve) => {
    asked = { draw: typeof question === "function" ? question : () => question, resolve };
    redraw();
    queueMicrotask(() => dialog.showModal()); // The redraw comes first.
  });
}
