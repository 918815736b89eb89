// Has a sink deliver its dead letters and its skipped records again.

import * as api from "./api.js";
import { h } from "./dom.js";
import { isSink, outlook, poll, route } from "./errand.js";
import { plural } from "./format.js";
import { operate } from "./operation.js";

const underWay = ({ kind, state }) => kind === "redeliver" && (state === "preparing" || state === "delivering");

function leftOut({ gone, unknown, unsure }) {
  return [
    [gone, "record", "that its topics no longer have. Their letters stay in the queue."],
    [unknown, "letter", "without an origin. An audit finds such records."],
    [unsure, "record", "that may have been delivered since. An audit's repair writes those that are missing."],
  ].map(([n, noun, why]) => n > 0 && h("p.warning", null, `Left out: ${plural(n, noun)} ${why}`));
}

function question(plan) {
  if (underWay(plan.errand)) return { detail: h("p", null, "A redelivery is under way already.") };
  if (plan.records === 0) return { detail: [h("p", null, "There are no dead letters to deliver."), leftOut(plan)] };
  return {
    detail: [
      h("p", null, `It is given ${plural(plan.records - plan.later, "record")} again, through the current config, but none whose row a later record has set.`),
      h("p", null, "It stops for a moment, and reads its topics again from the first of them. New records wait meanwhile."),
      leftOut(plan),
    ],
    verb: "Redeliver",
    harmless: true,
  };
}

async function send(name, report) {
  const { errand, later } = await api.call("POST", route(name, "redeliver"), {});
  if (errand.kind !== "redeliver") return "There were no dead letters to deliver any more.";
  const status = await poll(route(name, "errand"), errand, {
    over: ({ state }) => state !== "preparing",
    show: ({ error }) => report({ text: error ? `Waiting: ${error}` : `Choosing the records of ${name}…` }),
  });
  if (status.state === "failed") throw new Error(`Nothing was changed: ${status.error}`);
  const rest = later > 0 ? ` Then redeliver again, for the other ${plural(later, "record")}.` : "";
  const held = status.doubtful > 0 ? ` Left out, since a later record may have set their row: ${status.doubtful}. An audit's repair looks at the rows.` : "";
  return `${name} is given ${plural(status.chosen, "record")} again.${held}${outlook(status)}${rest}`;
}

export const redeliver = {
  label: "Redeliver",
  offered: isSink,
  start: ({ name }) => operate({
    title: `Redeliver the dead letters of ${name}?`,
    plan: (_, signal) => api.call("GET", route(name, "redeliver"), undefined, signal),
    question,
    send: (_, report) => send(name, report),
    done: (text) => text,
  }),
};
