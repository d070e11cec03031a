import { withDashboard } from "tidewire/dashboard";
import { createStoreClass, createWorker } from "tidewire/server";
import { app } from "./app.ts";

export class Store extends createStoreClass(app) {}
export default withDashboard(createWorker(app));
