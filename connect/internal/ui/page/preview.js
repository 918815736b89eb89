// What a sink's draft would make of a few records, step by step.

import * as api from "./api.js";
import { h } from "./dom.js";
import { simpleName, words } from "./format.js";
import { scalarText } from "./json.js";
import { Resource } from "./resource.js";
import { button, failure, textArea, textInput, toggle } from "./widgets.js";

/** Returns functions that draw the panel, and a button that runs it from afar. */
export function previewPanel(draft) {
  const typed = { chosen: false, topic: "", key: "", value: "" };
  const bytes = (text) => (text ? { text } : null);
  const needsTopic = () => Boolean(draft.values.get("topics.regex"));
  const record = () => ({ topic: needsTopic() ? typed.topic.trim() : undefined, key: bytes(typed.key), value: bytes(typed.value) });
  const wanted = () => ({ config: draft.config(), records: typed.chosen ? [record()] : undefined });
  const preview = new Resource(async () => {
    const request = wanted();
    if (request.records?.[0].topic === "") throw new Error("Give the record a topic, since the config has topics.regex.");
    return { request: JSON.stringify(request), ...(await api.preview(request)) };
  });

  async function run() {
    await preview.load();
    document.querySelector(".preview")?.scrollIntoView();
  }

  const draw = () => h("section.preview", null,
    h("div.toolbar", null,
      h("h2", null, "Preview"),
      h("span.quiet", null, "Nothing is written or committed."),
      h("span.gap"),
      h("div.choices", { role: "group", "aria-label": "Records" },
        toggle("Latest records", !typed.chosen, () => (typed.chosen = false)), toggle("A record of mine", typed.chosen, () => (typed.chosen = true))),
      button("Run preview", () => preview.load(), { off: preview.loading })),
    typed.chosen && h("div.sample", null,
      needsTopic() && textInput(typed.topic, (text) => (typed.topic = text), { "aria-label": "The record's topic", placeholder: "Topic" }),
      textInput(typed.key, (text) => (typed.key = text), { "aria-label": "The record's key", placeholder: "Key" }),
      textArea(typed.value, (text) => (typed.value = text), { "aria-label": "The record's value", placeholder: "Value", rows: 3 })),
    preview.loading && h("p.quiet", { role: "status" }, "Reading records…"),
    preview.error ? failure(preview.error.message) : preview.value && outcome(preview.value, JSON.stringify(wanted())));
  return { draw, shortcut: () => button("Preview", run, { off: preview.loading }) };
}

function outcome({ request, warnings, records }, present) {
  return [
    request !== present && h("p.banner", null, "This preview is from before your last change."),
    warnings.map((warning) => h("p.warning", null, warning)),
    records.length === 0 && h("p.quiet", null, "Try a record of your own."),
    records.map(({ topic, partition, offset, steps }) => h("article.card", null,
      h("div.heading", null, h("strong", null, topic), h("span.quiet", null, `partition ${partition}, offset ${scalarText(offset)}`)),
      h("ol.steps", null, steps.map((step, i) => stepItem(step, steps[i - 1]?.record ?? { topic }))))),
  ];
}

/** Of a record, only what the step has changed is shown. */
function stepItem({ stage, name, outcome, error, record, output }, before) {
  const headers = (record) => record.headers?.map(({ key, value }) => `${key}: ${value}`).join("\n") || undefined;
  const parts = (record) => ({ Topic: record.topic, Timestamp: record.timestamp, Key: record.key, Value: record.value, Headers: headers(record) });
  const entries = [
    ...Object.entries(record ? parts(record) : {}).filter(([part, text]) => text !== parts(before)[part]).map(([part, text]) => [part, text ?? "none"]),
    ...Object.entries(output ? { Target: output.target, Action: output.action, ID: output.id, Body: output.body } : {}).filter(([, text]) => text != null),
  ];
  return h("li", null,
    h("div", null, h("span.quiet", null, stage), h("div.name", null, stage === "transform" ? name : simpleName(name))),
    h("div", null,
      outcome !== "applied" && h("p", { class: error ? "error" : "quiet" }, error ?? words(outcome)),
      outcome === "applied" && entries.length === 0 && h("p.quiet", null, "no change"),
      h("dl.record", null, entries.map(([term, text]) => [h("dt", null, term), h("dd", null, h("pre", null, text))]))));
}
