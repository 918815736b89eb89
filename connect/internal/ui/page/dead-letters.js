// The latest records of a connector's dead-letter queue.

import * as api from "./api.js";
import { h } from "./dom.js";
import { clock, plural, words } from "./format.js";
import { scalarText } from "./json.js";
import { request } from "./resource.js";
import { connectorHref } from "./routes.js";
import { button, empty, loaded, select } from "./widgets.js";

const contextPrefix = "__connect.errors.";

export function deadLettersTab(name) {
  let limit = "20";
  const letters = request(() => api.deadLetters(name, limit));

  function setLimit(chosen) {
    limit = chosen;
    letters.load();
  }

  return () => loaded(letters, ({ topic, records }) => {
    if (!topic) {
      return empty("No dead-letter queue",
        h("p", null, "To keep bad records and go on, set ", h("code", null, "errors.deadletterqueue.topic.name"), " and ", h("code", null, "errors.tolerance=all"), "."),
        h("a", { href: connectorHref(name, "config") }, "Edit the config"));
    }
    return [
      h("div.toolbar", null,
        h("span.quiet", null, "From the topic ", h("code", null, topic), ", the newest first."),
        h("span.gap"),
        select(limit, ["20", "100"].map((n) => [n, `Latest ${n}`]), setLimit, { "aria-label": "How many" }),
        button("Refresh", () => letters.load(), { off: letters.loading })),
      records.length === 0 ? empty("No dead letters") : records.map(letter),
    ];
  });
}

function letter({ partition, offset, timestamp, key, value, headers }) {
  const context = (name) => headers.findLast((header) => header.key === contextPrefix + name)?.value?.text;
  const place = `partition ${partition}, offset ${scalarText(offset)}`;
  const cause = context("exception.message");
  const origin = ["topic", "partition", "offset"].filter(context).map((name) => `${name} ${context(name)}`).join(", ");
  return h("article.card.letter", { key: place },
    h("div.heading", null,
      h("strong", null, origin ? `The record of ${origin}` : "A record that does not say where it is from, or which connector refused it"),
      h("span.gap"), h("span.quiet", null, `In the queue at ${place}`)),
    h("dl.record", null,
      h("dt", null, "Cause"),
      h("dd", { class: !cause && "quiet" }, cause ?? "Not kept: the letter was written without errors.deadletterqueue.context.headers.enable."),
      context("stage") && [h("dt", null, "Failed at"), h("dd", null, words(context("stage")).toLowerCase())],
      timestamp && [h("dt", null, "Record's time"), h("dd", null, clock(timestamp))],
      entry("Key", key), entry("Value", value)),
    headers.length > 0 && h("details", null,
      h("summary", null, plural(headers.length, "header")),
      h("dl.record", null, headers.map((header) => entry(header.key, header.value)))));
}

function entry(term, bytes) {
  const remarks = bytes ? [bytes.base64 != null && "in base64", bytes.size && `the start of ${plural(bytes.size, "byte")}`].filter(Boolean) : ["null"];
  const text = bytes?.text ?? bytes?.base64;
  return [h("dt", null, term), h("dd", null, text && h("pre", null, text), h("span.quiet", null, remarks.join(", ") || (!text && "empty")))];
}
