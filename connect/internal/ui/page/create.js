// A new connector: first its class, and then its config.

import { act, busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { Draft, classKey, initialStates } from "./draft.js";
import { Editor } from "./editor.js";
import { packageOf, simpleName } from "./format.js";
import { request } from "./resource.js";
import { connectorHref } from "./routes.js";
import { discardDraft, editors } from "./unsaved.js";
import { button, loaded, select } from "./widgets.js";

export function createView() {
  const plugins = request(async () => (await api.plugins()).filter(({ type }) => type === "sink" || type === "source"));

  async function create(editor) {
    editor.markMissingKeys();
    const config = editor.draft.config();
    let name;
    const send = async () => ({ name } = await api.create(config, editor.draft.initialState));
    if (!(await act({ send, done: `Created ${config.name}.` }))) return;
    editors.delete(null);
    location.hash = connectorHref(name);
  }

  return () => loaded(plugins, (connectors) => {
    const editor = editors.get(null);
    if (!editor) {
      return [
        h("div.toolbar", null, h("h1", null, "New connector"), h("span.gap"), button("Paste JSON", () => begin({}).editAsJSON(""))),
        ["sink", "source"].map((type) => classes(type, connectors)),
      ];
    }
    const { draft } = editor;
    const chosen = simpleName(draft.values.get(classKey) ?? "");
    return [
      h("div.toolbar", null, h("h1", null, "New connector"), h("span.quiet", null, chosen)),
      // What is typed after Create would have nowhere to go.
      h("div", { inert: busy() }, editor.draw(connectors.find((plugin) => simpleName(plugin.class) === chosen)?.type, [
        button("Create", () => create(editor), { class: "primary", off: !editor.sendable || busy() }),
        button("Discard", () => discardDraft(null)),
      ], select(draft.initialState, [...initialStates], (value) => (draft.initialState = value), { "aria-label": "Initial state" }))),
    ];
  });
}

function begin(config) {
  editors.set(null, new Editor(new Draft({ config, initialState: "RUNNING" }), [classKey]));
  document.querySelector("main").focus();
  return editors.get(null);
}

function classes(type, plugins) {
  // Classes that differ only in case are one connector's present and former names.
  const spellings = Map.groupBy(plugins.filter((plugin) => plugin.type === type), (plugin) => plugin.class.toLowerCase());
  return h("section", null,
    h("h2", null, type === "sink" ? "From Kafka" : "Into Kafka"),
    h("div.classes", null, [...spellings.values()].map(([plugin]) =>
      button([h("strong", null, simpleName(plugin.class)), h("span.quiet", null, packageOf(plugin.class))], () => begin({ [classKey]: plugin.class }), { class: "card" }))));
}
