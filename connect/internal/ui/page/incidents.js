// A failure, a stall or a past error, as health.js finds them.

import { h } from "./dom.js";
import { clock, duration, plural } from "./format.js";
import { isTrouble } from "./health.js";
import { badge, connectorLink } from "./widgets.js";

/** Since when, by the worker's clock. */
export function timing({ health, time }, now) {
  const age = duration(now - time);
  return isTrouble(health) ? `For ${age}` : `${age} ago`;
}

export const whenItMoves = (time, now) => `moves to the other workers in ${duration(time - now)}, at ${clock(time)}`;

export function whichTasks(ids) {
  if (ids.length > 8) return ` ${plural(ids.length, "task")}`;
  return ids.length > 0 && ` ${ids.length === 1 ? "task" : "tasks"} ${ids.join(", ")}`;
}

export function incidentCard(incident, now) {
  const { connector, tasks, workers, health, error, time, nextRestart, movesAt, restarts } = incident;
  const lasting = isTrouble(health);
  const remarks = [
    time && `${timing(incident, now)}, ${lasting ? "since" : "at"} ${clock(time)}`,
    nextRestart && `Restarts by itself in ${duration(nextRestart - now)}`,
    movesAt && `It ${whenItMoves(movesAt, now)}`,
    restarts > 0 && `${plural(restarts, "restart")} so far`,
  ];
  return h("article.card.incident", { key: `${tasks[0]}/${connector}`, class: lasting && health },
    h("div.heading", null,
      badge(health),
      h("span", null, connectorLink(connector), h("span.quiet", null, whichTasks(tasks), ` on ${workers.length === 1 ? workers[0] : plural(workers.length, "worker")}`)),
      h("span.gap"),
      h("span.quiet", null, remarks.filter(Boolean).join(" · "))),
    h("pre", { tabindex: "0" }, error));
}
