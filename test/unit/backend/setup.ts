import { createApi } from "tidewire";
import { createTestApp } from "tidewire/testing";
import { onTestFinished } from "vitest";
import type { App } from "../../../src/schema/app.ts";
import { app } from "../../integration/backend/app.ts";

export const api = createApi<typeof app>();

export function start<A extends App = typeof app>(given = app as App as A, options = {}) {
  const t = createTestApp(given, options);
  onTestFinished(() => t.dispose());
  return t;
}

export const idsOf = (rows) => rows.map(({ id }) => id);
export const namesOf = (rows) => rows.map(({ name }) => name);
