// A config that is being edited, and the worker's verdict on it.

import * as api from "./api.js";
import { isObject, parseObject, scalarText } from "./json.js";
import { Resource } from "./resource.js";

/** What the worker shows in place of a password. Sent back, it stands for the stored one. */
export const mask = "[hidden]";
const noEffect = "No effect:";
const typingPause = 300;

export const classKey = "connector.class";
export const initialStates = new Map([["RUNNING", "Start it at once"], ["PAUSED", "Leave it paused"], ["STOPPED", "Leave it stopped"]]);

/** The entries that turn one config into another. A null value removes its key. */
export function difference(from, to) {
  const keys = new Set([...from.keys(), ...to.keys()]);
  return [...keys].filter((key) => from.get(key) !== to.get(key)).map((key) => [key, to.get(key) ?? null]);
}

/** The worker's verdict, and for a valid config how it would deliver. */
async function judge(config) {
  if (!config[classKey]?.trim()) throw new Error(`The config has no ${classKey} yet.`);
  const verdict = await api.validate(config);
  const valid = verdict.keys.every(({ value }) => value.errors.length === 0);
  return { ...verdict, delivery: valid ? await api.foreseeDelivery(config) : null };
}

export class Draft {
  /** Maps, since a key may be any text, "__proto__" too. */
  original;
  values;
  /** That of the stored config, which `original` is. */
  version;
  /** The state in which a new connector is to begin. It is null for one that exists. */
  initialState;
  verdict = new Resource(() => judge(this.config()));
  #timer = null;

  constructor({ config, version, initialState = null }) {
    Object.assign(this, { version, initialState });
    this.original = new Map(Object.entries(config));
    this.values = new Map(this.original);
    this.verdict.load();
  }

  config() {
    return Object.fromEntries(this.values);
  }

  /** Undefined removes the key. */
  set(key, value) {
    if (value === undefined) this.values.delete(key);
    else this.values.set(key, value);
    this.#validateSoon();
  }

  /** Takes a config, or the body of POST /connectors. Throws if the text is neither. */
  setJSON(text) {
    const { initial_state: state, ...body } = parseObject(text);
    const isPost = isObject(body.config);
    const stray = isPost && Object.keys(body).find((member) => member !== "name" && member !== "config");
    if (stray) throw new Error(`Beside config, there can be only name and initial_state, and not ${stray}.`);
    const initialState = state == null ? this.initialState : String(state).toUpperCase();
    if (state != null && !initialStates.has(initialState)) throw new Error("initial_state must be RUNNING, PAUSED or STOPPED.");
    const entries = Object.entries(isPost ? { ...(body.name && { name: body.name }), ...body.config } : body);
    const [wrong] = entries.find(([, value]) => value === null || isObject(value) || Array.isArray(value)) ?? [];
    if (wrong !== undefined) throw new Error(`The value of ${wrong} must be a string, a number or a boolean.`);
    this.values = new Map(entries.map(([key, value]) => [key, scalarText(value)]));
    this.initialState &&= initialState;
    this.#validateSoon();
  }

  /** Goes on from a newer stored config, and keeps what has been changed since the draft was `from`. */
  rebase({ config, version }, from = this.original) {
    const mine = difference(from, this.values);
    this.version = version;
    this.original = new Map(Object.entries(config));
    this.values = new Map(this.original);
    for (const [key, value] of mine) this.set(key, value ?? undefined);
    this.#validateSoon();
  }

  /** Gives a key's value to another. */
  rename(key, meant) {
    this.set(meant, this.values.get(key));
    this.set(key, undefined);
  }

  #validateSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#timer = null;
      this.verdict.load();
    }, typingPause);
  }

  /** Whether the verdict is about an earlier state. */
  get checking() {
    return this.#timer !== null || this.verdict.loading;
  }

  /** The body of a PATCH, as entries. It lacks the keys that are unchanged, and so every masked password. */
  changes() {
    return difference(this.original, this.values);
  }

  /** The verdicts on the keys that the worker refuses. */
  #refused() {
    return (this.verdict.value?.keys ?? []).map(({ value }) => value).filter(({ errors }) => errors.length > 0);
  }

  /** By key, without the start that only repeats the key and its value. */
  errors() {
    const reason = (key, error) => error.split(` for configuration ${key}: `).at(-1);
    return new Map(this.#refused().map(({ name, errors }) => [name, errors.map((error) => reason(name, error)).join(" ")]));
  }

  /** Why each given key that has no effect has none, by key. */
  idleKeys() {
    const definitions = (this.verdict.value?.keys ?? []).map(({ definition }) => definition);
    return new Map(definitions.filter((d) => this.values.has(d.name) && d.documentation.startsWith(noEffect)).map((d) => [d.name, d.documentation]));
  }

  /** The keys that look misspelt, each with the one that was probably meant. */
  slips() {
    return new Map([...this.idleKeys()].map(([key, why]) => [key, why.match(/ Did you mean (.+)\?$/)?.[1]]).filter(([, meant]) => meant));
  }

  /** The worker's other warnings. */
  remarks() {
    return (this.verdict.value?.warnings ?? []).filter((warning) => !warning.includes(`: ${noEffect}`));
  }
}
