// Takes a sink past the records that its tasks have failed at.

import * as api from "./api.js";
import { h } from "./dom.js";
import { isSink, route, runErrand } from "./errand.js";
import { firstLine } from "./format.js";
import { operate } from "./operation.js";

function describe({ topic, partition, offset, resume_at: resume, removed, kept, cause }) {
  const [from, to] = [JSON.stringify(offset), JSON.stringify(resume)];
  if (removed) return h("li", null, `Topic ${topic}, partition ${partition}, from offset ${from} up to ${to}. Retention has removed those records.`);
  return h("li", null, `Topic ${topic}, partition ${partition}, offset ${from}. `,
    kept ? "The dead-letter queue has the record." : "No dead-letter queue has the record.", h("p.quiet", null, firstLine(cause).slice(0, 500)));
}

export const skip = {
  label: "Skip",
  offered: (connector) => isSink(connector) && connector.tasks.some(({ state, trace }) => state === "FAILED" && trace?.includes("worker connectors skip")),
  start: ({ name }) => operate({
    title: `Skip what has stopped ${name}?`,
    plan: (_, signal) => api.call("GET", route(name, "skip"), undefined, signal),
    question: ({ stops }) => (stops.length === 0
      ? { detail: h("p", null, "No task is stopped at a record.") }
      : { detail: [h("p", null, "The connector goes on without:"), h("ul", null, stops.map(describe))], verb: "Skip" }),
    send: (plan, report) => runErrand(name, "skip", plan, report),
    done: `Skipped. ${name} goes on.`,
  }),
};
