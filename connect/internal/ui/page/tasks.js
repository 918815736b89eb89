// A connector's first tab: what it promises, how it is doing, and its tasks.

import { busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { amount, count, simpleName, words } from "./format.js";
import { sum } from "./history.js";
import { incidentCard } from "./incidents.js";
import { noticeCard } from "./notices.js";
import { plots } from "./plot.js";
import { request } from "./resource.js";
import { restart } from "./restart.js";
import { Pager, badge, button, column, facts, guarantee, table } from "./widgets.js";

export function tasksTab(name) {
  const delivery = request(() => api.delivery(name));
  const pagers = { incidents: new Pager(3), tasks: new Pager() };

  return (connector, now) => {
    const { incidents, tasks } = connector;
    const promise = connector.guarantee ? connector : (delivery.value ?? {});
    return [
      facts([
        ["Class", h("span", { title: connector.class }, simpleName(connector.class))],
        ["Guarantee", guarantee(promise)],
        ["Strategy", promise.strategy],
        ["How", promise.strategy === delivery.value?.strategy ? delivery.value?.how : null],
      ]),
      connector.notices && noticeCard(connector, now),
      pagers.incidents.visible(incidents).map((incident) => incidentCard(incident, now)),
      pagers.incidents.footer(incidents),
      plots(connector.samples),
      h("section", null,
        h("h2", null, "Tasks"),
        tasks.length === 0 ? h("p.quiet", null, "It has no tasks now.") : taskTable(connector, pagers.tasks.visible(tasks)),
        pagers.tasks.footer(tasks)),
      counters(tasks),
    ];
  };
}

function taskTable(connector, tasks) {
  return table(
    [
      column("Task"), column("State"), column("Worker", "medium"), column("Lag", "number"), column("Records/s", "number medium"),
      column("Written", "number medium"), column("Restarts", "number medium"), column(h("span.unseen", null, "Actions")),
    ],
    tasks.map((task) => h("tr", { key: task.id },
      h("td", null, task.id),
      h("td", null, badge(task.health)),
      h("td.fills.medium", null, task.worker_id),
      h("td.number", null, amount(task.lag)),
      h("td.number.medium", null, amount(task.rate)),
      h("td.number.medium", null, count(task.activity && (task.activity.counters.records_written ?? 0))),
      h("td.number.medium", null, count(task.activity?.restarts)),
      h("td.number", null, button("Restart", () => restart(connector, task), { "aria-label": `Restart task ${task.id}`, off: busy() })))));
}

function counters(tasks) {
  const all = tasks.map((task) => task.activity?.counters ?? {});
  const names = [...new Set(all.flatMap(Object.keys))].sort();
  return names.length > 0 && h("section", null,
    h("div.heading", null, h("h2", null, "Counters"), h("span.quiet", null, "Since each task came to its worker")),
    facts(names.map((name) => [words(name), count(sum(all.map((counters) => counters[name])))])));
}
