// Editors and typed offsets outlast a visit to another view, so that no click loses what was typed. They are kept in memory only.

import { ask } from "./dialog.js";
import { redraw } from "./dom.js";

/** By connector. The one for a new connector is under null. */
export const editors = new Map();

export const hasChanges = (editor) => editor !== undefined && (editor.draft.changes().length > 0 || !editor.sendable);

/** By connector: what has been `typed` for its partitions, by their text, and the rows of those that are `added`. */
export const offsetDrafts = new Map();

/** The redraw takes away the controls that would still write to the old draft. */
export function discardOffsets(name) {
  offsetDrafts.delete(name);
  redraw();
}

export const hasTypedOffsets = (draft) => draft !== undefined && (draft.typed.size > 0 || draft.added.some(({ text }) => text));

/** Drops an editor, if it has no changes or the user agrees. */
export async function discardDraft(name) {
  if (hasChanges(editors.get(name)) && !(await ask({ title: "Discard your changes?", verb: "Discard" }))) return;
  editors.delete(name);
  redraw();
}

addEventListener("beforeunload", (event) => {
  if ([...editors.values()].some(hasChanges) || [...offsetDrafts.values()].some(hasTypedOffsets)) event.preventDefault();
});
