import type { FigureOptions, Findings } from "./figure.ts";

type Measure = (options: FigureOptions) => Findings | Promise<Findings>;

/** Measurements of Tidewire alone. Loaded on use, since the harness needs what `install.ts` installs. */
export const FIGURES = {
  subscriptions: async () => (await import("./growth.ts")).measureSubscriptionGrowth,
  rows: async () => (await import("./growth.ts")).measureRowGrowth,
  waking: async () => (await import("./waking.ts")).measureWaking,
  stores: async () => (await import("./many-stores.ts")).measureManyStores,
  client: async () => (await import("./client.ts")).measureClient,
  bundle: async () => (await import("./bundle-size.ts")).measureBundleSize,
  types: async () => (await import("./type-check.ts")).measureTypeCheck,
} satisfies Record<string, () => Promise<Measure>>;

export type FigureName = keyof typeof FIGURES;
