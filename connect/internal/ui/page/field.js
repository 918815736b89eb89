// One key of a config as a labelled control, chosen by the key's definition.

import { h } from "./dom.js";
import { mask } from "./draft.js";
import { button, select, textArea, textInput } from "./widgets.js";

export const fieldID = (key) => `key-${encodeURIComponent(key)}`;

const secretName = new RegExp("(password|passwd|pwd|passphrase|[._-]pass|secret|token|credentials?|authorization|keyfile|" +
  "(secret|access|account|api|app|auth|client|encryption|keystore|license|master|private|shared|signing|ssl)[._-]?key|" +
  "(credentials?|key|secret)[._-]?(json|base64|pem)|jaas\\.config|user\\.info)$", "i");

/** The worker's own rule also goes by name, for the keys that nothing declares. */
export const isSecret = ({ name, type }) => type === "PASSWORD" || secretName.test(name);

/** The kind of plugin whose class a key takes, if any. */
function pluginKind(key) {
  if (key === "header.converter") return "header_converter";
  if (/^(key|value)\.converter$/.test(key)) return "converter";
  if (/^transforms\..+\.type$/.test(key)) return "transformation";
  return /^predicates\..+\.type$/.test(key) ? "predicate" : null;
}

/** The key is {definition, choices, error, warning, fixed, multiline, unset}. The last says what it means to leave it out. */
export function field(draft, key, plugins) {
  const { definition: { name, required, documentation }, error, warning, fixed } = key;
  const id = fieldID(name);
  const changed = draft.original.get(name) !== draft.values.get(name);
  return h("div.field", { key: `key ${name}`, class: changed && "changed" },
    h("label", { for: id }, name, required && h("span.quiet", null, " required")),
    h("div.control", null,
      control(draft, key, plugins, { id, readonly: fixed, "aria-describedby": `about-${id}`, "aria-invalid": error && "true" }),
      draft.values.has(name)
        ? button("×", () => draft.set(name, undefined), { class: "plain", "aria-label": `Remove ${name}`, title: "Remove", disabled: fixed })
        : button("“”", () => draft.set(name, ""), { class: "plain shy", "aria-label": `Set ${name} to empty`, title: "Set to empty", disabled: !mayBeEmpty(key) })),
    h("div.about", { id: `about-${id}` },
      error && h("p.error", null, error),
      h("p", { class: warning ? "warning" : "quiet" }, documentation)));
}

const mayBeEmpty = ({ definition: { type }, choices }) => [undefined, "STRING", "LIST", "PASSWORD"].includes(type) && (type === "LIST" || choices.length === 0);

function control(draft, { definition, choices, multiline, unset }, plugins, props) {
  const { name, type, default_value: fallback } = definition;
  const value = draft.values.get(name) ?? "";
  const placeholder = draft.values.get(name) === "" ? "Empty" : fallback;
  const change = (text) => draft.set(name, text || undefined);

  if (draft.original.get(name) === mask) {
    // The mask is never in the box, where typing would add to it.
    return textInput(value === mask ? "" : value, (text) => draft.set(name, text || mask),
      { ...props, type: "password", autocomplete: "new-password", placeholder: value === mask ? "Hidden, and kept unless you type another" : "" });
  }
  // An input drops line breaks.
  if (multiline) return textArea(value.replace(/\r\n?/g, "\n"), change, { ...props, rows: 3, class: isSecret(definition) && "secret" });
  if (isSecret(definition)) return textInput(value, change, { ...props, type: "password", autocomplete: "new-password", placeholder: draft.values.has(name) && placeholder });

  const kind = pluginKind(name);
  const known = kind ? plugins.filter((plugin) => plugin.type === kind).map((plugin) => plugin.class) : choices;
  const options = type === "BOOLEAN" ? ["true", "false"] : known;
  if (options.length === 0) return textInput(value, change, { ...props, placeholder });
  if (kind || type === "LIST") {
    return [
      textInput(value, change, { ...props, placeholder, list: `for-${props.id}` }),
      h("datalist", { id: `for-${props.id}` }, options.map((option) => h("option", { value: option }))),
    ];
  }
  const given = [...new Set([...options, value])].filter(Boolean).map((option) => [option, option]);
  return select(value, [["", unset || (fallback ? `${fallback} (default)` : "Not set")], ...given], change, { ...props, class: !value && "quiet" });
}
