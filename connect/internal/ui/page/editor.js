// A draft as a form or as JSON, beside the worker's verdict and above its preview.

import * as api from "./api.js";
import { cluster } from "./cluster.js";
import { h } from "./dom.js";
import { difference } from "./draft.js";
import { Form } from "./form.js";
import { plural } from "./format.js";
import { previewPanel } from "./preview.js";
import { request } from "./resource.js";
import { button, guarantee, loading, textArea, toggle } from "./widgets.js";

export class Editor {
  draft;
  #form;
  #preview;
  #plugins = request(api.plugins);
  /** The text and its fault while the draft is edited as JSON, and else null. */
  #json = null;

  constructor(draft, fixedKeys) {
    this.draft = draft;
    this.#form = new Form(draft, fixedKeys);
    this.#preview = previewPanel(draft);
  }

  /** Whether what is on the screen can be sent. Its validity is for the worker to judge. */
  get sendable() {
    return !this.#json?.error;
  }

  editAsJSON(text = JSON.stringify(this.draft.config(), null, 2)) {
    this.#json = { text };
  }

  /** Is the draft's own, and keeps the JSON in step with it. Text that is not JSON yet stays as it is. */
  rebase(stored, from) {
    const before = this.draft.values;
    this.draft.rebase(stored, from);
    if (difference(before, this.draft.values).length > 0) this.#renewJSON();
  }

  #renewJSON() {
    if (this.#json && this.sendable) this.editAsJSON();
  }

  markMissingKeys() {
    this.#form.strict = true;
  }

  /** The buttons and any option go above the verdict, whose changes would move them from under the pointer. */
  draw(type, buttons, option) {
    const { value, error } = this.draft.verdict;
    if (!value && !error) return loading();
    const modes = h("div.choices", { role: "group", "aria-label": "Edit as" },
      toggle("Form", !this.#json, () => (this.#json = null), { off: !this.sendable, title: !this.sendable && "The form cannot show this text" }),
      toggle("JSON", Boolean(this.#json), () => this.#json || this.editAsJSON()));
    return h("div.editor", null,
      h("div", null, this.#json ? this.#jsonBox(modes) : this.#form.draw(this.#plugins.value ?? [], modes)),
      h("aside.card", null, h("div.buttons", null, buttons, type === "sink" && this.#preview.shortcut()), option, this.#verdict()),
      type === "sink" && this.#preview.draw());
  }

  #jsonBox(modes) {
    const change = (text) => {
      this.#json = { text };
      try {
        this.draft.setJSON(text);
      } catch (error) {
        this.#json.error = error.message;
      }
    };
    return [
      h("div.toolbar", null, h("span.quiet", null, "A config, or the body of POST /connectors."), h("span.gap"), modes),
      textArea(this.#json.text, change, { rows: 22, "aria-label": "The config as JSON", "aria-invalid": this.#json.error && "true" }),
    ];
  }

  #verdict() {
    const { draft } = this;
    const obstacle = this.#json?.error ?? draft.verdict.error?.message;
    const errors = [...draft.errors()];
    const taken = draft.initialState && cluster.value.connectors.some(({ name }) => name === draft.values.get("name")?.trim());
    if (taken) errors.unshift(["name", "Another connector has this name."]);
    const slips = draft.slips();
    const warnings = [...[...draft.idleKeys()].filter(([key]) => !slips.has(key)), ...draft.remarks().map((remark) => [null, remark])];
    const delivery = errors.length === 0 && draft.verdict.value?.delivery;
    const reveal = (key) => {
      this.#json = null;
      this.#form.reveal(key);
    };
    const item = (kind) => ([key, text]) => h("li", null, key !== null && button(key, () => reveal(key), { class: "link" }), h("p", { class: kind }, text));
    const rename = (key, meant) => {
      draft.rename(key, meant);
      this.#renewJSON();
    };
    const slip = ([key, meant]) => h("li", null, button(key, () => reveal(key), { class: "link" }),
      h("p.error", null, "Nothing reads this key. Did you mean ", button(meant, () => rename(key, meant), { class: "link", "aria-label": `Rename it ${meant}` }), "?"));
    const summary = [
      errors.length > 0 ? `${plural(errors.length, "key")} to fix` : slips.size === 0 && "Valid",
      slips.size > 0 && `${plural(slips.size, "key")} may be misspelt`,
      warnings.length > 0 && plural(warnings.length, "warning"),
    ];
    return h("div.verdict", { "aria-busy": String(draft.checking) },
      h("h2", { "aria-live": "polite" }, obstacle ? "Not checked" : summary.filter(Boolean).join(", ")),
      obstacle ? h("p.error", null, obstacle) : h("ul", null,
        errors.map(item("error")), [...slips].map(slip), warnings.map(item("warning")),
        delivery && h("li", null, guarantee(delivery), " ", h("code", null, delivery.strategy), h("p.quiet", null, delivery.how))));
  }
}
