// Takes a connector and its offsets over from another cluster.

import { busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { isObject, parseObject } from "./json.js";
import { operate } from "./operation.js";
import { button, column, table, textArea, textInput } from "./widgets.js";

function choices(typed) {
  const entry = (key, label, props, input = textInput) => h("label", null, label, input(typed[key], (text) => (typed[key] = text), props));
  return {
    off: !typed.name.trim() || !typed.from.trim(),
    detail: [
      entry("name", "The connector's name"),
      entry("from", "The URL of a worker that has it", { placeholder: "http://connect:8083" }),
      h("details", null, h("summary", null, "Login, certificates and config"),
        entry("user", "User"),
        entry("password", "Password", { type: "password", autocomplete: "new-password" }),
        entry("ca", "Certificates to trust there, in PEM", { rows: 2 }, textArea),
        entry("config", "Its whole config as JSON, if that is to change or the other cluster hides its passwords", { rows: 4 }, textArea)),
    ],
  };
}

function question({ name, from, stage, state, offsets, differences, notes }) {
  if (stage === "done") return { detail: h("p", null, `${name} is here already, and not at ${from}.`) };
  const then = `It is then ${state.toLowerCase()}.`;
  if (stage === "taken") return { detail: h("p", null, `An earlier move has brought ${name} and its offsets here. This finishes it. ${then}`), verb: "Move" };
  return {
    detail: [
      h("p", null, `This stops ${name} at ${from}, takes its config and its offsets in ${plural(offsets, "partition")} here, and deletes it there. ${then}`),
      differences.length > 0 && table([column("Key"), column("From"), column("To")],
        differences.map(({ key, from, to }) => h("tr.verbatim", null, [key, from, to].map((text) => h("td", null, text ?? "–"))))),
      notes.map((note) => h("p.warning", null, note)),
    ],
    verb: "Move",
  };
}

/** What was typed outlasts a refusal, so that a move can be corrected or repeated. The login does not outlast a success. */
const blank = { name: "", from: "", user: "", password: "", ca: "", config: "" };
const typed = { ...blank };

async function request(dryRun, signal) {
  const { name, from, config, ...access } = typed;
  const given = config.trim() ? parseObject(config) : undefined;
  const body = { ...access, from: from.trim(), config: isObject(given?.config) ? given.config : given, dry_run: dryRun };
  return api.call("POST", `lockstep/${api.connector(name.trim())}/move`, body, signal);
}

async function move() {
  const moved = await operate({
    title: "Move a connector here?",
    choices: () => choices(typed),
    plan: (_, signal) => request(true, signal),
    question,
    send({ name, from }, report) {
      report({ text: `Moving ${name} from ${from}…` });
      return request(false);
    },
    done: ({ name, from }) => `Moved ${name} here from ${from}.`,
  });
  if (moved) Object.assign(typed, blank);
}

export const moveButton = () => button("Move one here", move, { off: busy() });
