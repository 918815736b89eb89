// Numbers, times and names as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const unknown = "–";

export const count = (n) => (n == null ? unknown : whole.format(n));

/** A number in at most six characters. */
export function amount(n) {
  if (n == null) return unknown;
  if (n >= 100_000) return compact.format(n);
  return n >= 10 || Number.isInteger(n) ? whole.format(n) : n.toFixed(1);
}

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const units = [["days", 86_400], ["h", 3600], ["min", 60]];

/** A time in the largest unit that it has two of. */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / length)}\u00a0${unit}`;
}

/** The local time, with the date unless that is today's. */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

export const words = (identifier) => identifier.replaceAll("_", " ");

export const simpleName = (className) => className.slice(className.lastIndexOf(".") + 1).replace(/(?<=.)Connector$/, "");

export const packageOf = (className) => className.slice(0, Math.max(0, className.lastIndexOf(".")));

export const firstLine = (text) => text.split("\n", 1)[0];

/** An error's first line with its end in front. Errors name what they were doing before why they failed, and a row has little room. */
export function rootCauseFirst(error) {
  const line = firstLine(error);
  const [, context, cause] = line.match(/^(.+): (.{12,})$/) ?? [];
  return cause ? `${cause} · ${context}` : line;
}

/** Orders names so that "task-2" comes before "task-10". */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;
