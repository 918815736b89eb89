// What saving a draft would change, and what others have changed meanwhile.

import { h } from "./dom.js";
import { difference } from "./draft.js";
import { isSecret } from "./field.js";
import { column, guarantee, table } from "./widgets.js";

/** Returns a function that draws a key's value as a cell, with dots for a secret. */
function valueCells(draft) {
  const definitions = new Map(draft.verdict.value?.keys.map(({ definition }) => [definition.name, definition]));
  return (name, value) => {
    if (!value) return h("td.quiet", null, value === "" ? "empty" : "not set");
    return h("td", null, isSecret(definitions.get(name) ?? { name }) ? "••••••" : value);
  };
}

/** Before and after are how the two configs deliver, or null for one that is not valid. */
export function changeSummary(draft, before, after) {
  const cell = valueCells(draft);
  return [
    h("p", null, "Its tasks restart with the new config."),
    table([column("Key"), column("From"), column("To")],
      draft.changes().map(([key, value]) => h("tr.verbatim", null, h("td", null, key), cell(key, draft.original.get(key)), cell(key, value)))),
    before && after && JSON.stringify(before) !== JSON.stringify(after) && deliveryChange(before, after),
  ];
}

function deliveryChange(before, after) {
  const row = (term, draw) => h("tr.prose", null, h("th", { scope: "row" }, term), h("td", null, draw(before)), h("td", null, draw(after)));
  return [
    h("p.banner", null, "This changes how records are delivered. What is stored already stays as it is",
      before.strategy === after.strategy ? "." : ", and the new strategy may not recognise it if records are read again."),
    table([column(""), column("Now"), column("After saving")], [
      row("Guarantee", guarantee),
      row("Strategy", ({ strategy }) => h("code", null, strategy)),
      row("How", ({ how }) => how),
      before.stops.length + after.stops.length > 0 &&
        row("Fails if", ({ stops }) => (stops.length > 0 ? stops.map((stop) => h("p", null, stop)) : "It goes on instead.")),
    ]),
  ];
}

export function conflictSummary(draft, config) {
  const cell = valueCells(draft);
  const theirs = new Map(difference(draft.original, new Map(Object.entries(config))));
  const mine = new Map(draft.changes());
  const clashes = [...theirs.keys()].filter((key) => mine.has(key) && mine.get(key) !== theirs.get(key));
  const side = (changes, key) => (changes.has(key) ? cell(key, changes.get(key)) : h("td.quiet", null, "unchanged"));
  return [
    h("p", null, theirs.size > 0
      ? "Somebody has saved another config, or has deleted the connector and made it again."
      : "Somebody has changed a hidden password, or has deleted the connector and made it again."),
    clashes.length > 0 && h("p.banner.bad", null, `You have both changed ${clashes.join(", ")}. Your value would replace theirs, so combine the two before you save.`),
    table([column("Key"), column("Was"), column("Theirs"), column("Yours")], [...new Set([...clashes, ...theirs.keys(), ...mine.keys()])].map((key) =>
      h("tr.verbatim", null, h("td", null, key), cell(key, draft.original.get(key)), side(theirs, key), side(mine, key)))),
  ];
}
