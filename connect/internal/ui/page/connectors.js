// The list of connectors.

import { h } from "./dom.js";
import { amount, compareNames, count, firstLine, rootCauseFirst, simpleName } from "./format.js";
import { healths, isTrouble, worstFirst } from "./health.js";
import { timing } from "./incidents.js";
import { moveButton } from "./move.js";
import { worstNotice } from "./notices.js";
import { plots, sparkline } from "./plot.js";
import { Pager, badge, button, column, connectorLink, empty, guarantee, matches, searchBox, table, toggle } from "./widgets.js";

const byName = (a, b) => compareNames(a.name, b.name);
const mostFirst = (measure) => (a, b) => (b[measure] ?? -1) - (a[measure] ?? -1);
const orders = {
  Connector: { compare: byName, direction: "ascending" },
  State: { compare: worstFirst, direction: "ascending" },
  Lag: { compare: mostFirst("lag"), direction: "descending" },
  "Records/s": { compare: mostFirst("rate"), direction: "descending" },
};

/** They outlast a visit to a connector. */
const choice = { query: "", health: null, order: "State" };
const pager = new Pager();

export function connectorsView() {
  const create = h("a.button.primary", { href: "#/new" }, "New connector");

  return ({ connectors, total, time }) => {
    if (connectors.length === 0) return empty("No connectors yet", h("p", null, "A connector moves records between Kafka and another system."), create, moveButton());
    const found = connectors
      .filter((c) => (!choice.health || c.health === choice.health) && matches(choice.query, c.name, c.class))
      .sort((a, b) => orders[choice.order].compare(a, b) || byName(a, b));
    return [
      h("h1.unseen", null, "Connectors"),
      plots(total.samples),
      h("div.toolbar", null, searchBox("Find by name or class", choice.query, (text) => (choice.query = text)), healthFilter(connectors), h("span.gap"), moveButton(), create),
      found.length === 0
        ? empty("No connector matches", button("Show all", () => Object.assign(choice, { query: "", health: null })))
        : table(columns(), pager.visible(found).map((connector) => row(connector, time))),
      pager.footer(found),
    ];
  };
}

function healthFilter(connectors) {
  const option = (health, label, n) => toggle([label, " ", h("span.tally", null, count(n))], choice.health === health, () => (choice.health = health));
  return h("div.choices", { role: "group", "aria-label": "State" },
    option(null, "All", connectors.length),
    healths.map((health) => {
      const n = connectors.filter((c) => c.health === health).length;
      return (n > 0 || choice.health === health) && option(health, badge(health), n);
    }));
}

function columns() {
  const sortable = (label, kind) => h("th", { scope: "col", class: kind, "aria-sort": choice.order === label && orders[label].direction },
    button(label, () => (choice.order = label)));
  return [
    sortable("Connector"), sortable("State"), column("Class", "widest"), column("Guarantee", "wide"), column("Tasks", "number medium"),
    sortable("Lag", "number"), sortable("Records/s", "number"), column("Last minute", "wide"),
  ];
}

function cause(connector, now) {
  const [worst] = connector.incidents;
  const notice = worstNotice(connector);
  const line = (lead, { error }) => h("div.cause", { title: firstLine(error) }, lead && [lead, ": "], rootCauseFirst(error));
  if (worst && isTrouble(worst.health)) return line(worst.time && timing(worst, now), worst);
  return notice && line(h("span.error", null, notice.title), notice);
}

function row(connector, now) {
  const { name, health, tasks } = connector;
  const running = tasks.filter((task) => task.health === "running").length;
  return h("tr", { key: name },
    h("td.fills", null, connectorLink(name), cause(connector, now)),
    h("td", null, badge(health)),
    h("td.quiet.widest", { title: connector.class }, simpleName(connector.class)),
    h("td.wide", null, guarantee(connector)),
    h("td.number.medium", { title: "Running, of all" }, `${running}/${tasks.length}`),
    h("td.number", null, amount(connector.lag)),
    h("td.number", null, amount(connector.rate)),
    h("td.wide", null, sparkline(connector.samples)));
}
