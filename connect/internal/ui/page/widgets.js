// The small parts that several views share.

import { h } from "./dom.js";
import { count, words } from "./format.js";
import { connectorHref } from "./routes.js";

export const badge = (health) => h("span.badge", { class: health }, health);

export const connectorLink = (name, tab) => h("a.name", { href: connectorHref(name, tab) }, name);

export const guarantee = ({ guarantee, strategy }) => (guarantee ? h("span.guarantee", { class: guarantee, title: strategy }, words(guarantee)) : "–");

export const empty = (title, ...rest) => h("div.empty", null, h("h2", null, title), rest);

export const failure = (...content) => h("p.banner.bad", { role: "alert" }, content);

/** A button that keeps the focus while it is `off`, which a disabled one would not. */
export function button(label, onclick, { off = false, ...props } = {}) {
  return h("button", { type: "button", "aria-disabled": off && "true", onclick: off ? null : onclick, ...props }, label);
}

/** A button that shows whether it is the chosen one of its group. */
export const toggle = (label, chosen, onclick, props) => button(label, onclick, { "aria-pressed": String(chosen), ...props });

export function textInput(value, change, props) {
  return h("input", { value, spellcheck: "false", autocomplete: "off", oninput: (event) => change(event.target.value), ...props });
}

export function textArea(value, change, props) {
  return h("textarea", { value, spellcheck: "false", oninput: (event) => change(event.target.value), ...props });
}

/** The options are pairs of a value and its label. */
export function select(value, options, change, props) {
  return h("select", { value, oninput: (event) => change(event.target.value), ...props },
    options.map(([value, label]) => h("option", { key: value, value }, label)));
}

export const searchBox = (label, value, change) => textInput(value, change, { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" });

/** Whether the texts have every word of a query between them. */
export function matches(query, ...texts) {
  const all = texts.join(" ").toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

export const column = (label, kind) => h("th", { scope: "col", class: kind }, label);

export const table = (columns, rows) => h("div.card.scrolls", null, h("table", null, h("thead", null, h("tr", null, columns)), h("tbody", null, rows)));

/** A list of terms and their values. A pair without a value is left out. */
export function facts(pairs) {
  return h("dl.facts", null, pairs.map(([term, value]) => value != null && h("div", null, h("dt", null, term), h("dd", null, value))));
}

/** Draws a resource's value, or says why there is none. */
export function loaded(resource, draw) {
  return [
    resource.error && failure(resource.error.message, " ", button("Try again", () => resource.load())),
    resource.value === undefined ? resource.loading && loading() : draw(resource.value),
  ];
}

export const loading = () => h("p.empty.loading", { role: "status" }, "Loading…");

/** How far some work has come. Without a total, the bar only shows that it goes on. */
export function progress({ text, done, total }) {
  return h("div.progress", { role: "status" }, h("span", null, text),
    total > 0 ? h("progress", { key: "known", max: total, value: done }) : h("progress", { key: "unknown" }));
}

/** Shows a long list a part at a time, which keeps each redraw short. */
export class Pager {
  #step;
  #limit;

  constructor(step = 100) {
    this.#step = this.#limit = step;
  }

  visible(items) {
    return items.slice(0, this.#limit);
  }

  footer({ length }) {
    return length > this.#limit && h("p.pager", null, `${count(this.#limit)} of ${count(length)} shown`,
      button("Show more", () => (this.#limit += this.#step)), button("Show all", () => (this.#limit = Infinity)));
  }
}
