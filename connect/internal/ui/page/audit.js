// Audits a sink, and offers to repair what that finds.

import * as api from "./api.js";
import { h } from "./dom.js";
import { isSink, outlook, poll, route, runErrand } from "./errand.js";
import { count, plural } from "./format.js";
import { operate } from "./operation.js";
import { facts, textInput } from "./widgets.js";

async function runAudit(name, since, report, signal) {
  const path = route(name, "audit");
  const begun = await api.call("POST", path, since ? { since } : {});
  let status;
  try {
    status = await poll(path, begun, {
      signal,
      over: ({ id, state }) => id !== begun.id || state !== "running",
      show: ({ step, done, total }) => report({ text: `${step}…`, done, total }),
    });
  } finally {
    // An audit reads the whole destination, which may be billed. If this fails, it only runs to its end.
    if (signal.aborted) api.call("DELETE", path).catch(() => {});
  }
  if (status.id !== begun.id) throw new Error("The worker has lost the audit. Start it again.");
  if (!status.report) throw new Error(status.error);
  return status;
}

const ifAny = (n) => (n > 0 ? count(n) : null);

function question({ report }) {
  const { write, remove, unsure, later, impossible } = report.repair;
  const sentences = [
    ...report.failures.map(({ task, cause }) => `${task === undefined ? "The connector" : `Task ${task}`} has failed: ${cause}`),
    write + remove > 0 && `A repair removes ${plural(remove, "row")} and writes ${plural(write, "record")} again. It stops the connector for a moment.`,
    unsure > 0 && `It leaves out ${plural(unsure, "record")}, since unmatched rows may be theirs. See worker audit --allow-doubles.`,
    later > 0 && `It leaves ${plural(later, "finding")} to the next repair.`,
    impossible > 0 && `A repair has no safe way to mend ${plural(impossible, "finding")}.`,
  ];
  return {
    verb: write + remove > 0 && "Repair",
    detail: [
      facts([
        ["Verdict", report.verdict], ["Judged", `${count(report.judged)} of ${plural(report.records, "record")}`],
        ["Missing", count(report.missing.count)], ["Doubled", count(report.doubled.count)], ["Stale", count(report.stale.count)],
        ["Dead-lettered, skipped or bad", ifAny(report.undelivered)], ["Not delivered yet", ifAny(report.backlog)],
      ]),
      sentences.filter(Boolean).map((text) => h("p", null, text)),
      [...report.not_judged.map(({ count: n, unit, why }) => `${plural(n, unit)} ${why}.`), ...report.notes].map((text) => h("p.quiet", null, text)),
    ],
  };
}

export const audit = {
  label: "Audit",
  offered: isSink,
  start({ name }) {
    let since = "";
    return operate({
      title: `Audit ${name}`,
      choices: () => ({
        detail: [
          h("p", null, "This reads the connector's topics and the whole of its destination. To judge only recent records, give a date, or an age such as 36h."),
          textInput(since, (text) => (since = text), { "aria-label": "Since" }),
        ],
      }),
      plan: (report, signal) => runAudit(name, since.trim(), report, signal),
      question,
      send: ({ id }, report) => runErrand(name, "repair", { audit: id }, report),
      done: (status) => `The repair of ${name} writes ${plural(status.chosen, "record")}.${outlook(status)} Audit it again afterwards.`,
    });
  },
};
