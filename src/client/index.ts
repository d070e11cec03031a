export type { MutationIdentity } from "../values/ids.ts";
export type { ClientOptions, ClientSocket } from "./client-options.ts";
export type {
  ActionOptions,
  Client,
  Diagnostics,
  InferSyncedStoreClient,
  LocalContext,
} from "./client-types.ts";
export { createClient } from "./create-client.ts";
export type {
  BackgroundError,
  ConnectionStatus,
  EndReason,
  FailedMutation,
  MutationHandle,
  MutationOutcome,
  PendingMutation,
  QueryState,
  SubscriptionControl,
} from "./event-types.ts";
export { getFileUrl, uploadFile, type FileCallOptions, type FileUrl } from "./files.ts";
export type { Entry, EntryChanges } from "./local-queries.ts";
export type { QueryWatch, SubscribeOptions } from "./named-queries.ts";
export type { PageInfo, PaginateOptions, PaginationControl } from "./paginate.ts";
export type { PresenceControl, PresenceMember } from "./rooms.ts";
export type { DevicePartition, DeviceStorage, PartitionEvents } from "./storage/device-storage.ts";
export { indexedDbStorage } from "./storage/indexed-db-storage.ts";
export { memoryStorage } from "./storage/memory-storage.ts";
export type { MutateOptions } from "./writer.ts";
