// Everything that is wrong in the cluster, and what last went wrong in the tasks that go on.

import { h } from "./dom.js";
import { compareNames, count, plural } from "./format.js";
import { isLost, isTrouble, worstFirst } from "./health.js";
import { sum } from "./history.js";
import { incidentCard } from "./incidents.js";
import { noticeCard } from "./notices.js";
import { Pager, column, connectorLink, empty, matches, searchBox, table } from "./widgets.js";
import { workerAlarm } from "./workers.js";

/** A stopped connector has its tasks' counters in its notices. */
const counted = ({ tasks, notices = [] }, counter) => sum([...tasks.map((task) => task.activity), ...notices].map((part) => part?.counters?.[counter])) ?? 0;

/** They outlast a visit to a connector. */
const pagers = { lasting: new Pager(25), noticed: new Pager(25), past: new Pager(25), skipping: new Pager(25) };

export function errorsView() {
  let query = "";

  return ({ workers, connectors, time }) => {
    const lost = workers.filter((worker) => isLost(worker) && matches(query, worker.id));
    const noticed = connectors.filter(({ name, notices }) => notices && matches(query, name, ...notices.map(({ error }) => error)));
    const incidents = connectors.flatMap((c) => c.incidents)
      .filter(({ connector, error }) => matches(query, connector, error))
      .sort((a, b) => worstFirst(a, b) || compareNames(a.connector, b.connector));
    const lasting = incidents.filter(({ health }) => isTrouble(health));
    const past = incidents.filter(({ health }) => !isTrouble(health));
    const skipping = connectors.filter((c) => counted(c, "records_skipped") > 0 && matches(query, c.name));
    const cards = (title, list, pager, card = incidentCard) => list.length > 0 && h("section", null,
      h("h2", null, title), pager.visible(list).map((item) => card(item, time)), pager.footer(list));
    return [
      h("div.toolbar", null, h("h1", null, "Errors"), h("span.gap"), searchBox("Find by connector or error", query, (text) => (query = text))),
      lost.length + noticed.length + incidents.length + skipping.length === 0 &&
        (query ? empty("No error matches") : empty("No errors", h("p", null, `Nothing has gone wrong in ${plural(connectors.length, "connector")}.`))),
      lost.map((worker) => workerAlarm(worker, time)),
      cards("In trouble now", lasting, pagers.lasting),
      cards("To acknowledge", noticed, pagers.noticed, noticeCard),
      skipping.length > 0 && badRecords(skipping, pagers.skipping),
      cards("Last errors of the other tasks", past, pagers.past),
    ];
  };
}

function badRecords(connectors, pager) {
  return h("section", null,
    h("h2", null, "Bad records"),
    table([column("Connector"), column("Skipped", "number"), column("Dead letters", "number")],
      pager.visible(connectors).map((c) => h("tr", { key: c.name },
        h("td.fills", null, connectorLink(c.name, "dead-letters")),
        h("td.number", null, count(counted(c, "records_skipped"))),
        h("td.number", null, count(counted(c, "records_dead_lettered")))))),
    pager.footer(connectors));
}
