// What skipping, rewinding and repairing have in common: the leader carries them out, and the page only watches.

import * as api from "./api.js";

const pace = 500;
/** How many polls in a row may fail, as while the leader is replaced. */
const patience = 60;

export const route = (name, rest) => `lockstep/${api.connector(name)}/${rest}`;
export const isSink = ({ type }) => type === "sink";

/** Asks for a status until it is over, and shows each. */
export async function poll(path, status, { over, show, signal }) {
  for (let failures = 0; !over(status); ) {
    show(status);
    await new Promise((resolve) => setTimeout(resolve, pace));
    try {
      status = await api.call("GET", path, undefined, signal);
      failures = 0;
    } catch (error) {
      if (signal?.aborted || ++failures > patience) throw error;
    }
  }
  return status;
}

/** Begins an errand, and resolves to its status once the offsets are moved. The tasks deliver in their own time. */
export async function runErrand(name, kind, request, report) {
  const status = await poll(route(name, "errand"), await api.call("POST", route(name, kind), request), {
    over: ({ state }) => state !== "preparing",
    show: ({ error }) => report({ text: error ? `Waiting: ${error}` : `Moving the offsets of ${name}…` }),
  });
  if (status.state === "failed") throw new Error(`Nothing was changed: ${status.error}`);
  return status;
}

/** The end of a notice about an errand whose offsets are moved. */
export function outlook({ state, held }) {
  if (state === "done") return "";
  return held === "STOPPED" || held === "PAUSED" ? " It delivers the records when you resume it." : " Its lag shows how far it has come.";
}
