import { defineApp, defineSchema } from "tidewire";
import { createStoreClass, createWorker } from "tidewire/server";

export const app = defineApp({
  schema: defineSchema({}, { strict: false }),
  functions: {},
  authorize: () => true,
});

export class Store extends createStoreClass(app) {}
export default createWorker(app);
