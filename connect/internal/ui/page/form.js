// A draft as a form, made from the definitions that come with its verdict. Those grow with
// the config: naming a transform's class brings that transform's keys.

import { h } from "./dom.js";
import { field, fieldID, isSecret } from "./field.js";
import { count, words } from "./format.js";
import { button, matches, searchBox, textInput, toggle } from "./widgets.js";

const otherKeys = "Other keys";

/** A connector's own groups come before those that every connector has, "Common" apart. */
const rank = (group) => (group === otherKeys ? 2 : Number(/^(Transforms|Predicates|Error Handling)\b/.test(group)));

const isCredential = (definition) => isSecret(definition) || /(username|keysource|access[._]key[._]id)$|credentials/i.test(definition.name);

/** What a search finds a key by. */
const searchTexts = (definition) => [definition.name, definition.documentation, isCredential(definition) ? "authentication credentials login" : ""];

export class Form {
  /** Whether to mark the keys that are missing, and not only those that are wrong. */
  strict = false;
  #draft;
  #fixed;
  #query = "";
  #all = false;
  #newKey = "";
  /** No set ever loses a key, so that no field goes or changes under the user's hands. */
  #shown = new Set(["transforms", "key.converter", "value.converter"]);
  #multiline = new Set();
  /** Those that the user has given or asked for. Any other goes when the worker no longer declares it. */
  #own = new Set();

  /** The fixed keys cannot be edited, unless they have been as JSON. */
  constructor(draft, fixed) {
    this.#draft = draft;
    this.#fixed = fixed;
  }

  /** Brings a key's field into view, with the focus. */
  reveal(key) {
    this.#query = "";
    this.#shown.add(key);
    this.#own.add(key);
    setTimeout(() => document.getElementById(fieldID(key))?.focus());
  }

  draw(plugins, modes) {
    const keys = this.#keys();
    const visible = keys.filter(({ definition }) =>
      (this.#query ? matches(this.#query, ...searchTexts(definition)) : this.#all || this.#shown.has(definition.name)));
    const groups = [...Map.groupBy(visible, ({ group }) => group)].sort(([a], [b]) => rank(a) - rank(b));
    return [
      h("div.toolbar", null,
        searchBox("Find a key", this.#query, (text) => (this.#query = text)),
        toggle(`All ${count(keys.length)} keys`, this.#all, () => (this.#all = !this.#all)),
        h("span.gap"), modes),
      h("div.card.fields", null,
        // One flat list, so that a field keeps the focus when a verdict moves it to another group.
        groups.flatMap(([group, members]) => [h("h2", { key: group }, group), ...members.map((key) => field(this.#draft, key, plugins))]),
        this.#adder()),
    ];
  }

  /** The declared keys, and then any other that is or was in the config. */
  #keys() {
    const draft = this.#draft;
    const errors = draft.errors();
    const idle = draft.idleKeys();
    const judged = new Map((draft.verdict.value?.keys ?? []).map((key) => [key.definition.name, key]));
    return [...new Set([...judged.keys(), ...draft.values.keys(), ...this.#own])].map((name) => {
      const { definition = { name, documentation: "" }, value } = judged.get(name) ?? {};
      const given = draft.values.has(name);
      if (given) this.#own.add(name);
      if (definition.group && rank(definition.group) === 0 && isCredential(definition) && !/ssl|\.override\./.test(name)) this.#shown.add(name);
      if (given || errors.has(name) || definition.required || definition.importance === "HIGH") this.#shown.add(name);
      if (/[\r\n]/.test(draft.values.get(name))) this.#multiline.add(name);
      const inForce = name === "delivery.guarantee" && !given && draft.verdict.value?.delivery?.guarantee;
      return {
        definition,
        unset: inForce && `Not set, which gives ${words(inForce)}`,
        group: !value || definition.group === "Without effect" ? otherKeys : (definition.group ?? "Common"),
        choices: value?.recommended_values ?? [],
        error: (given || this.strict) && errors.get(name),
        warning: idle.has(name),
        fixed: this.#fixed.includes(name) && given && draft.values.get(name) === draft.original.get(name),
        multiline: this.#multiline.has(name),
      };
    });
  }

  #adder() {
    const add = () => {
      if (this.#newKey.trim()) this.reveal(this.#newKey.trim());
      this.#newKey = "";
    };
    return h("div.field", null,
      h("label.quiet", { for: "new-key" }, "Another key"),
      h("div.control", null,
        textInput(this.#newKey, (text) => (this.#newKey = text), {
          id: "new-key", placeholder: "consumer.override.auto.offset.reset", onkeydown: (event) => event.key === "Enter" && add(),
        }),
        button("Add", add)));
  }
}
