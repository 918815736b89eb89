// A restart, and what comes of it. The worker answers once a task has started, and the task may fail again a moment later.

import { act } from "./actions.js";
import * as api from "./api.js";
import { cluster } from "./cluster.js";
import { firstLine } from "./format.js";
import { isTrouble } from "./health.js";

const second = 1000;
/** In seconds: how long tasks must have been at work to count as restarted, and how long they are watched at most. */
const proof = 6;
const patience = 45;

/** Restarts one task, or without one the connector and all of its tasks. */
export function restart(before, task) {
  const { name } = before;
  const what = task ? `Task ${task.id} of ${name}` : name;
  const chosen = ({ tasks }) => tasks.filter(({ id }) => !task || id === task.id);
  const lastError = (t) => t.activity?.last_error?.time;
  const earlier = new Map(chosen(before).map((t) => [t.id, lastError(t)]));

  async function outcome() {
    let running = false;
    for (let waited = 0, atWork = 0; waited < patience; waited++) {
      await new Promise((resolve) => setTimeout(resolve, second));
      const connector = cluster.value.connectors.find((c) => c.name === name);
      if (!connector) return { text: `${name} has been deleted.` };
      const tasks = chosen(connector);
      // Where no time tells a new error from the old one, the restart is given a while.
      const isNew = (t) => (lastError(t) ? lastError(t) !== earlier.get(t.id) : waited >= proof);
      const troubled = [...tasks, ...(task ? [] : [connector])].find((t) => t.trace && isTrouble(t.health) && isNew(t));
      if (troubled) return { text: `${what} has restarted, and is in trouble again: ${firstLine(troubled.trace)}`, failed: true };
      running = tasks.every((t) => t.health === "running" || t.health === "paused");
      // A sink's task has a lag once it has partitions.
      atWork = running && (connector.type !== "sink" || tasks.some((t) => t.lag != null)) ? atWork + 1 : 0;
      if (atWork >= proof) return { text: `${what} has restarted, and has not failed since.` };
    }
    return running ? { text: `${what} has restarted, and has no partitions to read.` } : { text: `${what} is still not running.`, failed: true };
  }

  return act({ send: () => (task ? api.restartTask(name, task.id) : api.restart(name)), done: `${what} is restarting…`, outcome });
}
