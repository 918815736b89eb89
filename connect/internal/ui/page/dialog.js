// The page's one dialog, in which it asks before it changes anything.

import { h, mount, redraw } from "./dom.js";
import { button } from "./widgets.js";

let drawQuestion = null;

const dialog = document.body.appendChild(document.createElement("dialog"));
dialog.setAttribute("aria-labelledby", "question");

mount(dialog, () => {
  if (!drawQuestion) return null;
  const { title, detail, verb, harmless, off } = drawQuestion();
  return [
    h("h2", { id: "question" }, title),
    detail,
    h("div.buttons", null,
      button(verb ? "Cancel" : "Close", () => dialog.close(), { autofocus: true }),
      verb && button(verb, () => dialog.close("yes"), { class: harmless ? "primary" : "primary danger", off })),
  ];
});

// A question is about the view that asked it.
addEventListener("hashchange", () => dialog.close());

/**
 * Resolves to whether the user agrees to {title, detail, verb, harmless, off}. Without a verb there is nothing to agree to.
 * A question that changes while it is open is given as a function that returns it.
 */
export async function ask(question) {
  drawQuestion = typeof question === "function" ? question : () => question;
  redraw();
  await Promise.resolve(); // The redraw comes first.
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  drawQuestion = null;
  return dialog.returnValue === "yes";
}
