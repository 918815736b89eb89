// The work that a connector's heading offers beside pausing and stopping. Each kind has a file of its own, and uses operation.js.

import { audit } from "./audit.js";
import { redeliver } from "./redeliver.js";
import { rewind } from "./rewind.js";
import { skip } from "./skip.js";

/** Each is {label, offered(connector), start(connector)}, where the connector is the overview's. */
export const operations = [
  skip,
  redeliver,
  rewind,
  audit,
];
