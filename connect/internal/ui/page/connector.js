// One connector: its heading, what can be done to it, and its tabs.

import { act, busy } from "./actions.js";
import * as api from "./api.js";
import { configTab } from "./config.js";
import { deadLettersTab } from "./dead-letters.js";
import { h } from "./dom.js";
import { offsetsTab } from "./offsets.js";
import { operations } from "./operations.js";
import { restart } from "./restart.js";
import { connectorHref } from "./routes.js";
import { tasksTab } from "./tasks.js";
import { discardOffsets, editors, hasTypedOffsets, offsetDrafts } from "./unsaved.js";
import { badge, button, empty } from "./widgets.js";

const tabs = new Map([
  ["", { title: "Status", view: tasksTab }],
  ["config", { title: "Config", view: configTab }],
  ["offsets", { title: "Offsets", view: offsetsTab }],
  ["dead-letters", { title: "Dead letters", view: deadLettersTab }],
]);

export function connectorView({ name, tab }) {
  const chosen = tabs.has(tab) ? tab : "";
  const view = tabs.get(chosen).view(name);

  return ({ connectors, time }) => {
    const connector = connectors.find((c) => c.name === name);
    if (!connector) return empty("There is no such connector", h("p.name", null, name), h("a", { href: "#/" }, "All connectors"));
    return [
      h("div.toolbar", null, h("h1.name", null, name), badge(connector.health), h("span.gap"), controls(connector)),
      h("nav.tabs.ruled", { "aria-label": "Connector" },
        [...tabs].map(([id, { title }]) => h("a", { href: connectorHref(name, id), "aria-current": id === chosen && "page" }, title))),
      h("div", { key: chosen }, view(connector, time)),
    ];
  };
}

function controls(connector) {
  const { name, state } = connector;
  // The second click of a double click would find Resume where Pause was.
  const control = (label, use, off) => button(label, (event) => event.detail < 2 && use(), { off: off || busy() });
  const stopped = state === "STOPPED";
  return h("div.buttons", null,
    operations.filter(({ offered }) => offered(connector)).map(({ label, start }) => button(label, () => start(connector), { key: label, off: busy() })),
    stopped || state === "PAUSED"
      ? control("Resume", () => resume(name))
      : control("Pause", () => act({ send: () => api.pause(name), done: `Pausing ${name}.` })),
    control("Stop", () => act({ send: () => api.stop(name), done: `Stopping ${name}.` }), stopped),
    control("Restart", () => restart(connector), stopped),
    button("Delete", () => remove(name), { class: "danger", off: busy() }));
}

async function resume(name) {
  const confirm = hasTypedOffsets(offsetDrafts.get(name)) && {
    title: `Resume ${name} without your new offsets?`,
    detail: h("p", null, "The offsets that you have typed are not altered yet. It would go on from the old ones."),
    verb: "Resume",
  };
  if (await act({ confirm, send: () => api.resume(name), done: `Resuming ${name}.` })) discardOffsets(name);
}

function remove(name) {
  return act({
    confirm: {
      title: `Delete ${name}?`,
      detail: h("p", null, "Its tasks stop and its config is lost. Its offsets stay, so a new connector of this name goes on from them."),
      verb: "Delete",
    },
    async send() {
      await api.remove(name);
      editors.delete(name);
      discardOffsets(name);
      location.hash = "#/";
    },
    done: `Deleted ${name}.`,
  });
}
