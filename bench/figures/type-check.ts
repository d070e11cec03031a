import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { median } from "../harness/summary.ts";
import type { FigureOptions, Findings } from "./figure.ts";

const ROOT = join(import.meta.dirname, "../..");
const TABLES = Array.from({ length: 50 }, (_, index) => `table${index}`);
/** Each gives a query and a mutation, for ten functions a table. */
const PAIRS = [0, 1, 2, 3, 4];

const tableSource = (table: string): string => `
  ${table}: defineTable(z.object({ owner: z.string(), ${table}Title: z.string(), at: z.date(), meta: z.object({ rank: z.number() }) }))
    .index("by_owner", ["owner", "at"]).index("by_rank", ["meta.rank"]),`;

const moduleSource = (table: string): string =>
  `import { z } from "zod";\nimport { mutation, query } from "./schema.ts";\n${PAIRS.map(
    (pair) => `
    export const list${pair} = query({
      args: z.object({ owner: z.string() }),
      handler: async (ctx, { owner }) => ({
        rows: ctx.table("${table}").query().withIndex("by_owner", [owner]).limit(20),
        top: await ctx.table("${table}").query().withIndex("by_rank").range({ gt: ${pair} }).first(),
      }),
    });
    export const add${pair} = mutation({
      args: z.object({ owner: z.string(), title: z.string() }),
      handler: (ctx, { owner, title }) =>
        ctx.table("${table}").insert({ owner, ${table}Title: title, at: ctx.now, meta: { rank: ${pair} } }),
    });`,
  ).join("")}`;

const callsSource = (table: string): string =>
  PAIRS.map(
    (pair) => `
    store.subscribe(api.${table}.list${pair}, { owner: "" }, ({ rows }) => rows[0]?.${table}Title.length);
    await store.mutate.${table}.add${pair}({ owner: "", title: "" });`,
  ).join("");

const FILES: Record<string, string> = {
  ...Object.fromEntries(TABLES.map((table) => [`${table}.ts`, moduleSource(table)])),
  "tsconfig.json": JSON.stringify({ extends: "../../tsconfig.json", include: ["."] }),
  "schema.ts": `
    import { defineSchema, defineTable, functionsFor } from "tidewire";
    import { z } from "zod";
    export const schema = defineSchema({${TABLES.map(tableSource).join("")}});
    export const { query, mutation } = functionsFor(schema);`,
  "main.ts": `
    import { createApi, defineApp } from "tidewire";
    import { createClient } from "tidewire/client";
    import { schema } from "./schema.ts";
    ${TABLES.map((table) => `import * as ${table} from "./${table}.ts";`).join("\n")}
    const app = defineApp({ schema, functions: { ${TABLES.join(", ")} }, authorize: () => true });
    const api = createApi<typeof app>();
    const store = createClient<typeof app>({ url: "", store: "", schema });
    ${TABLES.map(callsSource).join("")}`,
};

/** A generated app whose client calls every function. Tidewire's own source is checked with it. */
export function measureTypeCheck({ rounds }: FigureOptions): Findings {
  mkdirSync(join(ROOT, ".cache"), { recursive: true });
  const folder = mkdtempSync(join(ROOT, ".cache/type-check-"));
  try {
    for (const [name, source] of Object.entries(FILES)) writeFileSync(join(folder, name), source);
    const seconds = Array.from({ length: rounds }, () => {
      const startMs = performance.now();
      execFileSync(process.execPath, [join(ROOT, "node_modules/typescript/bin/tsc")], {
        cwd: folder,
        stdio: "inherit",
      });
      return (performance.now() - startMs) / 1000;
    });
    return { measured: { "Type check of 50 tables and 500 functions, s": median(seconds) }, targets: [] };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
