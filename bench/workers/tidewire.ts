import { createStoreClass, createWorker } from "../../src/server/index.ts";
import { app } from "../contenders/tidewire-app.ts";

export class Store extends createStoreClass(app) {}

export default createWorker(app);
