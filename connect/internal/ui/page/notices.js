// Trouble that no state shows any more. The workers keep it until somebody acknowledges it.

import { act, busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { clock, duration, plural } from "./format.js";
import { whichTasks } from "./incidents.js";
import { button, connectorLink } from "./widgets.js";

const mostShown = 5;

/** The worst first. */
const titles = new Map([["removed_unread", "Records lost"], ["failure", "Failed before it was stopped"], ["last_error", "Last error before it was stopped"]]);

/** The notice of a connector that matters most, with its title. A last error is too slight. */
export function worstNotice({ notices = [] }) {
  const worst = ["removed_unread", "failure"].map((kind) => notices.find((notice) => notice.kind === kind)).find(Boolean);
  return worst && { ...worst, title: titles.get(worst.kind) };
}

export function noticeCard(connector, now) {
  const { name, notices } = connector;
  const latest = notices.reduce((a, b) => (Date.parse(b.time) > Date.parse(a.time) ? b : a));
  const rank = ({ kind }) => [...titles.keys()].indexOf(kind);
  const alike = [...Map.groupBy(notices.toSorted((a, b) => rank(a) - rank(b)), ({ error }) => error).values()];
  // Times are read to the millisecond, and the worker's are finer.
  const through = new Date(Date.parse(latest.time) + 1).toISOString();
  const acknowledge = () => act({ send: () => api.acknowledge(name, through), done: "Acknowledged." });
  return h("article.card.incident.kept", { key: name, class: worstNotice(connector) && "bad" },
    h("div.heading", null, connectorLink(name), h("span.gap"), button("Acknowledge", acknowledge, { off: busy() })),
    alike.slice(0, mostShown).map((group) => entry(group, now)),
    alike.length > mostShown && h("p.quiet", null, `And ${plural(alike.length - mostShown, "other")}.`));
}

function entry(group, now) {
  const [{ kind, time, error }] = group;
  const tasks = group.map(({ task }) => task).filter((task) => task !== undefined);
  return h("div", null,
    h("div.heading", null,
      h("strong", null, titles.get(kind) ?? kind), h("span.quiet", null, whichTasks(tasks)), h("span.gap"),
      h("span.quiet", null, `${duration(now - Date.parse(time))} ago, at ${clock(time)}`)),
    h("pre", { tabindex: "0" }, error));
}
