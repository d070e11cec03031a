import type { KeyRange } from "../values/key-range.ts";

/** One thing that a reader depends on: a row whether or not it exists, or a stretch of an index. */
export type ReadKey = { readonly table: string; readonly id: string } | KeyRange;
