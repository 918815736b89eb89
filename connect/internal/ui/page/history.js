// Throughput and lag over time, worked out from one overview after another. Null is "not known".

export const historySpan = 5 * 60_000;
/** A rate over less time than this is mostly noise. */
const shortestInterval = 1000;

/** Adds up the values that are known. */
export function sum(values) {
  const known = values.filter((value) => value != null);
  return known.length > 0 ? known.reduce((a, b) => a + b) : null;
}

/** Records a second between two readings. A task that has moved or started anew counts from zero again. */
function rateBetween(last, now) {
  if (last?.worker !== now.worker || last.written == null || now.written == null || now.written < last.written) return null;
  return ((now.written - last.written) * 1000) / (now.time - last.time);
}

/** The next reading of a task's counter. */
function read(last, task, time) {
  if (last && Math.abs(time - last.time) < shortestInterval) return last;
  const now = { time, worker: task.worker_id, written: task.activity && (task.activity.counters.records_written ?? 0) };
  return { ...now, rate: last?.time < time ? rateBetween(last, now) : null };
}

const extend = (samples, sample) => [...samples.filter(({ time }) => time < sample.time && time >= sample.time - historySpan), sample];

export class History {
  /** By connector: its samples, and its tasks' last readings. */
  #connectors = new Map();
  #total = [];

  /** Sets `rate` and `lag` on each task and connector, and `samples` on each connector. Returns the same for their total. */
  record(connectors, time) {
    const before = this.#connectors;
    this.#connectors = new Map();
    for (const connector of connectors) {
      const last = before.get(connector.name);
      const readings = new Map();
      for (const task of connector.tasks) {
        readings.set(task.id, read(last?.readings.get(task.id), task, time));
        Object.assign(task, { rate: readings.get(task.id).rate, lag: task.activity?.lag });
      }
      // A connector has a lag of its own only while its tasks have none.
      Object.assign(connector, totalOf([...connector.tasks, { lag: connector.lag }], last?.samples ?? [], time));
      this.#connectors.set(connector.name, { readings, samples: connector.samples });
    }
    const total = totalOf(connectors, this.#total, time);
    this.#total = total.samples;
    return total;
  }
}

function totalOf(parts, samples, time) {
  const rate = sum(parts.map((part) => part.rate));
  const lag = sum(parts.map((part) => part.lag));
  return { rate, lag, samples: extend(samples, { time, rate, lag }) };
}
