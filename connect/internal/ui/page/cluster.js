// The cluster as the page last saw it.

import * as api from "./api.js";
import { connectorHealth, incidentsOf, taskHealth } from "./health.js";
import { History } from "./history.js";
import { Resource } from "./resource.js";

const pollInterval = 2000;
const history = new History();

export const cluster = new Resource(async () => {
  const [{ worker_id: worker, workers, connectors, time: stamp }, ailment] = await Promise.all([api.overview(), api.ailment()]);
  const time = Date.parse(stamp);
  const movesAt = new Map(workers.map(({ id, moves_at }) => [id, moves_at]));
  for (const connector of connectors) {
    for (const unit of [connector, ...connector.tasks]) unit.moves_at = movesAt.get(unit.worker_id);
    for (const task of connector.tasks) task.health = taskHealth(task);
    connector.health = connectorHealth(connector);
    connector.incidents = incidentsOf(connector);
  }
  return { worker, ailment, workers, connectors, time, total: history.record(connectors, time) };
});

/** Polls for as long as the page is open, and rests while it is hidden. */
export async function watchCluster() {
  for (;;) {
    await cluster.load();
    await new Promise((resolve) => setTimeout(resolve, pollInterval));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
