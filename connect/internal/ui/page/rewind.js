// Has a sink deliver its records again from some time on.

import * as api from "./api.js";
import { h } from "./dom.js";
import { isSink, outlook, route, runErrand } from "./errand.js";
import { plural } from "./format.js";
import { operate } from "./operation.js";
import { textInput } from "./widgets.js";

const effects = {
  rewrites: () => "Their rows are written anew with the current config, and each ends as its latest record has it.",
  fills: () => "Those that the destination lacks are written. Rows that it has may stay as they are.",
  doubles: (doubled) => `The connector appends, so up to ${plural(doubled, "row")} would be there twice.`,
};

function question({ effect, records, doubled, partitions }) {
  if (partitions.length === 0) return { detail: h("p", null, "The connector has committed no record from then on.") };
  return {
    detail: [
      h("p", null, `It reads up to ${plural(records, "record")} again, in ${plural(partitions.length, "partition")}.`),
      h("p", null, effects[effect](doubled)),
      effect !== "doubles" && doubled > 0 && h("p.warning", null, `But up to ${plural(doubled, "row")} would be there twice: Java or another strategy may have stored them.`),
    ],
    verb: doubled > 0 ? "Double the rows" : "Rewind",
  };
}

export const rewind = {
  label: "Rewind",
  offered: isSink,
  start({ name }) {
    let to = "";
    return operate({
      title: `Rewind ${name}?`,
      choices: () => ({
        off: !to.trim(),
        detail: [
          h("p", null, "Give a date, a time such as 2026-01-02T15:04:05Z, an age such as 36h or 7d, or the word earliest."),
          textInput(to, (text) => (to = text), { "aria-label": "Rewind to" }),
        ],
      }),
      plan: (_, signal) => api.call("GET", route(name, `rewind?to=${encodeURIComponent(to.trim())}`), undefined, signal),
      question,
      send: ({ doubled }, report) => runErrand(name, "rewind", { to: to.trim(), allow_doubles: doubled > 0 }, report),
      done: (status) => `Moved ${name} back by ${plural(status.total, "offset")}.${outlook(status)}`,
    });
  },
};
