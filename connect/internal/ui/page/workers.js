// The tasks, by the worker that runs them.

import { h } from "./dom.js";
import { amount, compareNames, count, plural } from "./format.js";
import { isLost, worstFirst } from "./health.js";
import { sum } from "./history.js";
import { whenItMoves } from "./incidents.js";
import { Pager, badge, column, connectorLink, failure, matches, searchBox, table } from "./widgets.js";

/** By worker. They outlast a visit to a connector. */
const pagers = new Map();

/** What has become of a worker that is lost. */
export function workerAlarm({ id, error, moves_at }, now) {
  return failure(moves_at
    ? `The worker ${id} has left the cluster. Unless it returns or another joins, its work ${whenItMoves(Date.parse(moves_at), now)}.`
    : `The worker ${id} does not answer, so only its tasks' last reported states are known: ${error}`);
}

export function workersView() {
  let query = "";

  return ({ workers, connectors, time }) => {
    const tasks = connectors.flatMap(({ name, tasks }) => tasks.map((task) => ({ ...task, name })));
    const byWorker = Map.groupBy(tasks, (task) => task.worker_id);
    const ids = [...new Set([...workers.map(({ id }) => id), ...byWorker.keys()])].sort(compareNames);
    return [
      h("div.toolbar", null, h("h1", null, "Workers"), h("span.gap"), searchBox("Find by connector", query, (text) => (query = text))),
      ids.map((id) => {
        if (!pagers.has(id)) pagers.set(id, new Pager(25));
        return workerSection(workers.find((worker) => worker.id === id) ?? { id }, byWorker.get(id) ?? [], query, pagers.get(id), time);
      }),
    ];
  };
}

function workerSection(worker, tasks, query, pager, now) {
  const { id, error } = worker;
  const found = tasks.filter(({ name }) => matches(query, name)).sort((a, b) => worstFirst(a, b) || compareNames(a.name, b.name));
  const rate = sum(tasks.map((task) => task.rate));
  return h("section", { key: id },
    h("div.heading", null, h("h2", null, id || "No worker"), h("span.quiet", null, plural(tasks.length, "task"), rate != null && ` · ${amount(rate)} records/s`)),
    isLost(worker) ? workerAlarm(worker, now) : error && h("p.banner", null, `Only its tasks' last reported states are known: ${error}`),
    found.length > 0 && table(
      [column("Connector"), column("Task", "number"), column("State"), column("Lag", "number"), column("Records/s", "number medium"), column("Restarts", "number medium")],
      pager.visible(found).map((task) => h("tr", { key: `${task.id}/${task.name}` },
        h("td.fills", null, connectorLink(task.name)),
        h("td.number", null, task.id),
        h("td", null, badge(task.health)),
        h("td.number", null, amount(task.lag)),
        h("td.number.medium", null, amount(task.rate)),
        h("td.number.medium", null, count(task.activity?.restarts))))),
    pager.footer(found));
}
