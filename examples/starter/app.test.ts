import { createApi } from "tidewire";
import { createTestApp } from "tidewire/testing";
import { expect, onTestFinished, test } from "vitest";
import { app, type App } from "./backend/app.ts";
import * as todos from "./backend/todos.ts";

const api = createApi<App>();

test("an item that is added offline reaches another client", async () => {
  const testApp = createTestApp(app);
  onTestFinished(() => testApp.dispose());
  const writer = testApp.client({ optimistic: { todos } });
  let seen: string[] = [];
  testApp.client().subscribe(api.todos.list, {}, (rows) => (seen = rows.map((row) => row.text)));

  await testApp.goOffline(writer);
  await writer.mutate.todos.add({ text: "Buy milk" });
  await testApp.settle();
  expect(seen).toEqual([]);

  await testApp.goOnline(writer);
  expect(seen).toEqual(["Buy milk"]);
});
