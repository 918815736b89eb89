// A connector's offsets, which can be changed while it is stopped.

import { act, busy } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { compareNames, count, plural } from "./format.js";
import { parseExact, parseObject, scalarText } from "./json.js";
import { Resource } from "./resource.js";
import { discardOffsets, offsetDrafts } from "./unsaved.js";
import { Pager, button, column, empty, loaded, table, textInput } from "./widgets.js";

/** A sink has a row for each partition of its topics, and its offsets are numbers. */
const sinkOffsets = {
  none: "The connector's topics do not exist.",
  rows: async (name) => (await api.partitions(name)).map(({ topic, partition, start, end, committed }) => ({
    label: `${topic}-${partition}`,
    partition: { kafka_topic: topic, kafka_partition: partition },
    committed: committed === undefined ? "" : scalarText(committed),
    held: { start: BigInt(scalarText(start)), end: BigInt(scalarText(end)) },
  })),
  parse(text, { held: { start, end } }) {
    if (!/^\d+$/.test(text) || BigInt(text) < start || BigInt(text) > end) throw new Error(`Give a whole number from ${start} to ${end}.`);
    return { kafka_offset: parseExact(String(BigInt(text))) };
  },
};

/** A source's partitions and offsets are JSON, and only it knows which there are. */
const sourceOffsets = {
  none: "The connector has committed none.",
  rows: async (name) => (await api.offsets(name))
    .map(({ partition, offset }) => ({ label: JSON.stringify(partition), partition, committed: offset ? JSON.stringify(offset) : "" }))
    .sort((a, b) => compareNames(a.label, b.label)),
  parse: parseObject,
};

export function offsetsTab(name) {
  let kind, drawnAt;
  const offsets = new Resource(() => kind.rows(name));
  const pager = new Pager();
  const discard = () => discardOffsets(name);

  async function change(action) {
    if (!(await act(action))) return;
    discard();
    offsets.load();
  }

  return ({ type, state }, now) => {
    const sink = type === "sink";
    kind = sink ? sinkOffsets : sourceOffsets;
    if (drawnAt !== now && !offsets.loading) offsets.load(); // In step with the polls.
    drawnAt = now;
    if (!offsetDrafts.has(name)) offsetDrafts.set(name, { typed: new Map(), added: [] });
    const { typed, added } = offsetDrafts.get(name);
    const stopped = state === "STOPPED";

    return loaded(offsets, (stored) => {
      const known = stored.map((row) => editable(row, typed));
      const rows = [...known, ...added];
      const changes = new Map(rows.map((row) => [row, changeOf(row, rows, kind)]).filter(([, change]) => change));
      const off = !stopped || busy();
      const sendable = changes.size > 0 && [...changes.values()].every(({ error }) => !error);
      return [
        h("div.toolbar", null,
          h("span.quiet", null, stopped ? "An offset that you leave empty is cleared." : "Stop the connector to change its offsets."),
          h("span.gap"),
          h("div.buttons", null,
            !sink && button("Add a partition", () => added.push(newRow(added.length)), { off }),
            button("Discard", discard, { off: changes.size + added.length === 0 }),
            button("Alter offsets", () => change(alteration(name, changes, sink)), { class: "primary", off: off || !sendable }),
            button("Reset all", () => change(reset(name, sink)), { class: "danger", off }))),
        rows.length === 0
          ? empty("No offsets", h("p", null, kind.none))
          : table([column("Partition"), sink && [column("Start"), column("End")], column("Committed"), stopped && column("New offset")],
            [...pager.visible(known), ...added].map((row) => offsetRow(row, changes.get(row)?.error, stopped))),
        pager.footer(stored),
      ];
    });
  };
}

function editable(row, typed) {
  const { label, committed } = row;
  const type = (text) => (text === committed ? typed.delete(label) : typed.set(label, text));
  return { ...row, key: label, text: typed.get(label) ?? committed, type };
}

function newRow(key) {
  const row = { key, isNew: true, label: "", committed: "", text: "", type: (text) => (row.text = text) };
  return row;
}

/** Null if a row is as it was, and else {entry} or {error}. */
function changeOf(row, rows, kind) {
  const text = row.text.trim();
  if (text === row.committed) return null;
  try {
    const partition = row.isNew ? parseObject(row.label) : row.partition;
    if (row.isNew && rows.some((other) => other !== row && identity(other) === identity(row))) throw new Error("This partition has a row already.");
    return { entry: { partition, offset: text ? kind.parse(text, row) : null } };
  } catch (error) {
    return { error: error.message };
  }
}

/** A source's partition, whatever its spaces and the order of its members. */
function identity({ label }) {
  try {
    const partition = parseObject(label);
    return JSON.stringify(partition, Object.keys(partition).sort());
  } catch {
    return label;
  }
}

function offsetRow(row, error, stopped) {
  const { label, held } = row;
  return h("tr.verbatim", { key: row.key },
    h("td", null, row.isNew ? textInput(label, (text) => (row.label = text), { "aria-label": "New partition", placeholder: "{…}" }) : label),
    held && [h("td", null, String(held.start)), h("td", null, String(held.end))],
    h("td", null, row.committed || "–"),
    stopped && h("td", null,
      textInput(row.text, row.type, { "aria-label": `New offset of ${label}`, "aria-invalid": error && "true" }),
      error && h("p.error", null, error)));
}

/** What a sink makes of a new offset. Not every offset has a record, hence "up to". */
function effect({ text, committed, held: { start, end } }) {
  if (!text.trim()) return "Begins where auto.offset.reset says";
  const old = BigInt(committed || start);
  const moved = BigInt(text) - (old < start ? start : old > end ? end : old);
  const records = (n) => `up to ${count(n)} ${n === 1n ? "record" : "records"}`;
  if (moved === 0n) return "Skips and repeats nothing";
  return moved > 0n ? `Skips ${records(moved)}` : `Repeats ${records(-moved)}`;
}

function alteration(name, changes, sink) {
  return {
    confirm: {
      title: `Alter ${plural(changes.size, "offset")} of ${name}?`,
      detail: [
        h("p", null, "Once it resumes, a lower offset reads records again, and a higher one skips them."),
        table([column("Partition"), column("From"), column("To"), sink && column("Effect")], [...changes.keys()].map((row) =>
          h("tr.verbatim", null, [row.label, row.committed || "–", row.text.trim() || "cleared"].map((text) => h("td", null, text)), sink && h("td.prose", null, effect(row))))),
      ],
      verb: "Alter",
    },
    send: () => api.alterOffsets(name, [...changes.values()].map(({ entry }) => entry)),
    done: "Altered the offsets.",
  };
}

function reset(name, sink) {
  const start = sink ? "where auto.offset.reset says, by default at the start of each topic" : "as if it were new";
  return {
    confirm: { title: `Reset all offsets of ${name}?`, detail: h("p", null, `They cannot be brought back. Once it resumes, it begins ${start}.`), verb: "Reset" },
    send: () => api.resetOffsets(name),
    done: "Reset the offsets.",
  };
}
