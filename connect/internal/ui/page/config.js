// A connector's config. It is saved as a PATCH, which leaves masked passwords alone, and only onto the version that the user has seen.

import { busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { Draft, classKey } from "./draft.js";
import { Editor } from "./editor.js";
import { plural } from "./format.js";
import { operate } from "./operation.js";
import { request } from "./resource.js";
import { changeSummary, conflictSummary } from "./summary.js";
import { discardDraft, editors, hasChanges } from "./unsaved.js";
import { button, loaded } from "./widgets.js";

const preconditionFailed = 412;

export function configTab(name) {
  const editor = request(async () => {
    if (!hasChanges(editors.get(name))) editors.set(name, new Editor(new Draft(await api.config(name)), ["name", classKey]));
    return editors.get(name);
  });

  async function discard() {
    await discardDraft(name);
    editor.load();
  }

  return ({ type }) => loaded(editor, (current) => {
    const changes = current.draft.changes().length;
    return current.draw(type, [
      button(changes > 0 ? `Save ${plural(changes, "change")}` : "Save", () => save(name, current), { class: "primary", off: changes === 0 || !current.sendable || busy() }),
      button("Discard", discard, { off: !hasChanges(current) }),
    ]);
  });
}

async function save(name, editor) {
  editor.markMissingKeys();
  const { draft } = editor;
  const sent = new Map(draft.values);
  const changes = draft.changes();
  let overtaken = false;

  async function plan() {
    // A config that is not valid promises nothing, and the worker says why when it is saved.
    const foresee = (config) => api.foreseeDelivery(Object.fromEntries(config)).catch(() => null);
    const [stored, before, after] = await Promise.all([api.config(name), foresee(draft.original), foresee(sent)]);
    return stored.version === draft.version ? { before, after } : { newer: stored };
  }

  function question({ newer, before, after }) {
    if (newer) return { title: `${name} has changed since you began`, detail: conflictSummary(draft, newer.config), verb: "Edit the new config", harmless: true };
    return { detail: changeSummary(draft, before, after), verb: "Save", harmless: true };
  }

  async function send({ newer }) {
    if (newer) {
      editor.rebase(newer);
      return "Nothing is saved yet. The editor now has the new config, with your changes on top.";
    }
    await api.patchConfig(name, Object.fromEntries(changes), draft.version).catch((error) => {
      overtaken = error.status === preconditionFailed;
      throw overtaken ? new Error("Nothing was saved, since the config has changed meanwhile.") : error;
    });
    // It is saved, even if it cannot be read back. The old version then has the next save look again.
    editor.rebase(await api.config(name).catch(() => ({ config: Object.fromEntries(sent), version: draft.version })), sent);
    return "Saved the config.";
  }

  await operate({ title: `Save ${plural(changes.length, "change")} to ${name}?`, plan, question, send, done: (text) => text });
  if (overtaken) await save(name, editor);
}
