// One word for how a task or a connector is doing. Connect's state alone calls a stalled task RUNNING.

import { sum } from "./history.js";

/** The worst first. */
export const healths = ["failed", "stalled", "stranded", "restarting", "unassigned", "running", "paused", "stopped"];

export const isTrouble = (health) => healths.indexOf(health) <= healths.indexOf("restarting");

/** Whether a worker has left the cluster, or gives no answer. */
export const isLost = (worker) => Boolean(worker.moves_at || worker.silent);

/** Whether a connector is in trouble, or has lost records and nobody has acknowledged that. */
export const needsAttention = ({ health, notices }) => isTrouble(health) || Boolean(notices?.some(({ kind }) => kind === "removed_unread"));

/** A connector or task has `moves_at` while it waits for a worker that has left. */
const ofState = ({ state, moves_at }) => (moves_at ? "stranded" : (healths.find((health) => health === state.toLowerCase()) ?? "unassigned"));

export function taskHealth(task) {
  if (task.activity?.next_restart) return "restarting";
  return (task.trace || task.activity?.stalled) && task.state === "RUNNING" ? "stalled" : ofState(task);
}

/** A connector is as healthy as its worst task. One that is paused or stopped is so unless a task is in trouble. */
export function connectorHealth(connector) {
  const { tasks } = connector;
  const own = ofState(connector);
  const worst = healths.find((health) => health === own || tasks.some((task) => task.health === health));
  return isTrouble(worst) || own === "running" ? worst : own;
}

export const worstFirst = (a, b) => healths.indexOf(a.health) - healths.indexOf(b.health);

/** What is wrong with a task, or else what last was. */
function errorOf({ trace, activity, moves_at, worker_id }) {
  return moves_at ? `Its worker ${worker_id} has left the cluster.` : (trace ?? activity?.stalled?.error ?? activity?.last_error?.error);
}

/** One incident for tasks that have the same health and error. Its times are their earliest. */
function sharedIncident(tasks) {
  const activities = tasks.map((task) => task.activity ?? {});
  const earliest = (times) => times.filter(Boolean).map(Date.parse).sort((a, b) => a - b)[0];
  return {
    health: tasks[0].health,
    error: errorOf(tasks[0]),
    tasks: tasks.map((task) => task.id),
    workers: [...new Set(tasks.map((task) => task.worker_id))],
    time: earliest(activities.map(({ stalled, last_error }) => (stalled ?? last_error)?.time)),
    nextRestart: earliest(activities.map((activity) => activity.next_restart)),
    movesAt: earliest(tasks.map((task) => task.moves_at)),
    restarts: sum(activities.map((activity) => activity.restarts)),
  };
}

/** The incidents of a connector and its tasks, the worst first. */
export function incidentsOf(connector) {
  const { name, worker_id, moves_at, tasks } = connector;
  const alike = Map.groupBy(tasks.filter(errorOf), (task) => `${task.health} ${errorOf(task)}`);
  const error = !tasks.some((task) => task.moves_at && task.worker_id === worker_id) && errorOf(connector);
  const own = error ? [{ health: ofState(connector), error, tasks: [], workers: [worker_id], movesAt: Date.parse(moves_at) }] : [];
  return [...own, ...[...alike.values()].map(sharedIncident)].map((incident) => ({ ...incident, connector: name })).sort(worstFirst);
}
