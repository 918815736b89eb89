// The frame around the views, and the choice of one by the address.
// A view is made when the user comes to it, and returns a function that draws it from the cluster.

import { cluster, watchCluster } from "./cluster.js";
import { connectorView } from "./connector.js";
import { connectorsView } from "./connectors.js";
import { createView } from "./create.js";
import { h, mount, redraw } from "./dom.js";
import { errorsView } from "./errors.js";
import { clock, count } from "./format.js";
import { isLost, needsAttention } from "./health.js";
import { currentRoute } from "./routes.js";
import { empty, failure, loading } from "./widgets.js";
import { workerAlarm, workersView } from "./workers.js";

const sections = new Map([
  ["connectors", { title: "Connectors", view: connectorsView }],
  ["workers", { title: "Workers", view: workersView }],
  ["errors", { title: "Errors", view: errorsView }],
  ["new", { title: "New connector", view: createView }],
]);
const nowhere = { title: "Not found", view: () => () => empty("There is no such page") };

let route, view;

function enter() {
  const before = route;
  route = currentRoute();
  const section = sections.get(route.section) ?? nowhere;
  view = route.name ? connectorView(route) : section.view();
  document.title = `${route.name || section.title} · Lockstep`;
  redraw();
  // From one tab of a connector to the next, the focus stays on the tabs.
  if (before && (!route.name || route.name !== before.name)) {
    document.querySelector("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function header({ value, error }) {
  const troubled = value && value.connectors.filter(needsAttention).length + value.workers.filter(isLost).length;
  const link = (section, extra) => h("a", { href: `#/${section}`, "aria-current": route.section === section && "page" }, sections.get(section).title, extra);
  return h("header", null,
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Lockstep"),
    h("nav.tabs", { "aria-label": "Sections" },
      link("connectors"), link("workers"),
      link("errors", troubled > 0 && h("span.alarm", { title: "Connectors and workers in trouble" }, count(troubled)))),
    value && h("span.badge.via.wide", { class: error || value.ailment ? "failed" : "running", title: "The worker that answers" }, value.worker));
}

function page() {
  const { value, error } = cluster;
  const workers = error || route.section === "workers" ? [] : (value?.workers ?? []);
  const terse = workers.filter((worker) => worker.error && !isLost(worker));
  return [
    header(cluster),
    h("main", { tabindex: "-1", class: error && "stale" },
      error && failure(error.message, value && ` This is how things stood at ${clock(value.time)}.`, " Trying again."),
      !error && value?.ailment && failure(value.ailment, " These states may be out of date."),
      route.section !== "errors" && workers.filter(isLost).map((worker) => workerAlarm(worker, value.time)),
      terse.length > 0 && h("p.banner", null,
        `Throughput, lag and stalls leave out ${terse.map(({ id }) => id).join(", ")}. `, h("a", { href: "#/workers" }, "See why")),
      value ? h("div", { key: `${route.section}/${route.name}` }, view(value)) : !error && loading()),
  ];
}

addEventListener("hashchange", enter);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

enter();
mount(document.getElementById("page"), page);
watchCluster();
