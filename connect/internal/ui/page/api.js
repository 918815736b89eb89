// The worker's routes. The page reaches them below its own path, where the browser sends its login.

import { parseExact } from "./json.js";

// Not the document's base, since fetch refuses an address that has a password in it.
const base = new URL("api/", location.origin + location.pathname);
const pollTimeout = 20_000;

async function send(method, path, body, signal, headers) {
  let response, text;
  try {
    response = await fetch(base + path, {
      method,
      signal,
      headers: { "X-Requested-With": "Lockstep", "Content-Type": "application/json", Accept: "application/json", ...headers },
      body: JSON.stringify(body),
    });
    text = await response.text();
  } catch (cause) {
    if (cause.name === "TimeoutError") throw new Error(`The worker has not answered within ${pollTimeout / 1000} seconds.`, { cause });
    const doubt = method === "GET" ? "" : " It may have got the request.";
    throw new Error(`The worker does not answer.${doubt}`, { cause });
  }
  if (!response.ok) throw Object.assign(new Error(refusal(response, text)), { status: response.status });
  return { text, headers: response.headers };
}

/** Kafka Connect ends the errors of a config with the route that lists them, as the page does. */
const routeHint = /\nYou can also find the above list .*$/;

function refusal({ status, statusText }, text) {
  if (status === 401) return "The worker does not accept your login. Reload the page to log in again.";
  const fallback = `The answer was HTTP ${status} ${statusText}`.trim() + ".";
  try {
    return JSON.parse(text).message?.replace(routeHint, "") ?? fallback;
  } catch {
    return fallback; // A proxy's own page.
  }
}

export async function call(method, path, body, signal) {
  const { text } = await send(method, path, body, signal);
  return text ? parseExact(text) : null;
}

/** The texts of the Warning headers, which are quoted as in Go: nearly always as in JSON. */
function warningsOf(headers) {
  return (headers.get("Warning")?.match(/"(?:[^"\\]|\\.)*"/g) ?? []).map((quoted) => {
    try {
      return JSON.parse(quoted);
    } catch {
      return quoted.slice(1, -1);
    }
  });
}

export const connector = (name) => `connectors/${encodeURIComponent(name)}`;

export async function overview() {
  const { text } = await send("GET", "lockstep/overview", undefined, AbortSignal.timeout(pollTimeout));
  return JSON.parse(text); // It is large, and its numbers are only shown and added.
}

/** Resolves to why the worker is unhealthy, or to null. */
export const ailment = () => send("GET", "health", undefined, AbortSignal.timeout(pollTimeout)).then(() => null, (error) => error.message);

export async function validate(config) {
  const path = `connector-plugins/${encodeURIComponent(config["connector.class"])}/config/validate`;
  const { text, headers } = await send("PUT", path, config);
  return { keys: JSON.parse(text).configs, warnings: warningsOf(headers) };
}

export const foreseeDelivery = (config) => call("POST", "lockstep/delivery", config);
export const plugins = () => call("GET", "connector-plugins?connectorsOnly=false");
export const preview = (request) => call("POST", "lockstep/preview", request);
export const create = (config, state) => call("POST", "connectors", { name: config.name ?? "", config, initial_state: state });

export async function config(name) {
  const { text, headers } = await send("GET", `${connector(name)}/config`);
  return { config: JSON.parse(text), version: headers.get("ETag") };
}

/** Fails with the status 412 if the stored config is no longer that version. */
export const patchConfig = (name, changes, version) => send("PATCH", `${connector(name)}/config`, changes, undefined, version && { "If-Match": version });
export const acknowledge = (name, through) => call("DELETE", `lockstep/${connector(name)}/notices?through=${encodeURIComponent(through)}`);
export const delivery = (name) => call("GET", `lockstep/${connector(name)}/delivery`);
export const deadLetters = (name, limit) => call("GET", `lockstep/${connector(name)}/dead-letters?limit=${limit}`);

export const pause = (name) => call("PUT", `${connector(name)}/pause`);
export const resume = (name) => call("PUT", `${connector(name)}/resume`);
export const stop = (name) => call("PUT", `${connector(name)}/stop`);
export const restart = (name) => call("POST", `${connector(name)}/restart?includeTasks=true`);
export const restartTask = (name, task) => call("POST", `${connector(name)}/tasks/${task}/restart`);
export const remove = (name) => call("DELETE", connector(name));

export const offsets = async (name) => (await call("GET", `${connector(name)}/offsets`, undefined, AbortSignal.timeout(pollTimeout))).offsets;
export const partitions = async (name) => (await call("GET", `lockstep/${connector(name)}/partitions`)).partitions;
export const alterOffsets = (name, offsets) => call("PATCH", `${connector(name)}/offsets`, { offsets });
export const resetOffsets = (name) => call("DELETE", `${connector(name)}/offsets`);
