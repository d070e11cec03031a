import { createStoreClass, createWorker } from "tidewire/server";
import { app } from "../whole-app/app.ts";

export class Store extends createStoreClass(app) {}
export default createWorker(app) satisfies ExportedHandler<object>;
