// The work that a connector's heading offers beside pausing and stopping. Each kind has a file of its own, and uses operation.js.

/** Each is {label, offered(connector), start(connector)}, where the connector is the overview's. */
export const operations = [
];
