import { sharedWorkload, slicedWorkload, windowWorkload, type Workload } from "./workloads.ts";

export interface Scenario {
  createWorkload: () => Workload;
  /** Whether sockets negotiate permessage-deflate, as browsers do. */
  deflate: boolean;
}

export const SCENARIOS = {
  "sliced-64": { createWorkload: () => slicedWorkload(64), deflate: false },
  "shared-64": { createWorkload: () => sharedWorkload(64), deflate: false },
  "window-64": { createWorkload: () => windowWorkload(64), deflate: false },
  "sliced-256": { createWorkload: () => slicedWorkload(256), deflate: false },
  "shared-256": { createWorkload: () => sharedWorkload(256), deflate: false },
  "shared-64-deflate": { createWorkload: () => sharedWorkload(64), deflate: true },
} satisfies Record<string, Scenario>;

export type ScenarioName = keyof typeof SCENARIOS;

export const WRITES_IN_FLIGHT = { closed: 1, piped: 64 };

export type Mode = keyof typeof WRITES_IN_FLIGHT;
