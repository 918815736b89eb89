// The worker's routes. The page reaches them below its own path, where the browser sends its login.

import { parseExact } from "./json.js";

// Not the document's base, since fetch refuses an address that has a password in it.
const base = new URL("api/", location.origin + location.pathname);

async function send(method, path, body, signal) {
  let response, text;
  try {
    response = await fetch(base + path, {
      method,
      signal,
      headers: { "X-Requested-With": "Lockstep", "Content-Type": "application/json", Accept: "application/json" },
      body: JSON.stringify(body),
    });
    text = await response.text();
  } catch (cause) {
    const doubt = method === "GET" ? "" : " It may have got the request.";
    throw new Error(`The worker does not answer.${doubt}`, { cause });
  }
  if (!response.ok) throw new Error(refusal(response, text));
  return { text, headers: response.headers };
}

function refusal({ status, statusText }, text) {
  if (status === 401) return "The worker does not accept your login. Reload the page to log in again.";
  const fallback = `The answer was HTTP ${status} ${statusText}`.trim() + ".";
  try {
    return JSON.parse(text).message ?? fallback;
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
const pollTimeout = 20_000;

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

export const plugins = () => call("GET", "connector-plugins?connectorsOnly=false");
export const preview = (request) => call("POST", "lockstep/preview", request);
export const create = (config, state) => call("POST", "connectors", { name: config.name ?? "", config, initial_state: state });

export const config = (name) => call("GET", `${connector(name)}/config`);
export const patchConfig = (name, changes) => call("PATCH", `${connector(name)}/config`, changes);
export const delivery = (name) => call("GET", `lockstep/${connector(name)}/delivery`);
export const deadLetters = (name, limit) => call("GET", `lockstep/${connector(name)}/dead-letters?limit=${limit}`);

export const pause = (name) => call("PUT", `${connector(name)}/pause`);
export const resume = (name) => call("PUT", `${connector(name)}/resume`);
export const stop = (name) => call("PUT", `${connector(name)}/stop`);
export const restart = (name) => call("POST", `${connector(name)}/restart?includeTasks=true`);
export const restartTask = (name, task) => call("POST", `${connector(name)}/tasks/${task}/restart`);
export const remove = (name) => call("DELETE", connector(name));

export const offsets = async (name) => (await call("GET", `${connector(name)}/offsets`)).offsets;
export const alterOffsets = (name, offsets) => call("PATCH", `${connector(name)}/offsets`, { offsets });
export const resetOffsets = (name) => call("DELETE", `${connector(name)}/offsets`);
