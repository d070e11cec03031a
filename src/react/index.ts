export { StoreProvider, useStore } from "./context.ts";
export { useConnectionStatus, useIsPending, usePendingCount } from "./use-client-state.ts";
export { useFileUrl, type FileUrlState } from "./use-file-url.ts";
export { useLocalQuery } from "./use-local-query.ts";
export { usePaginatedQuery, type PaginatedState } from "./use-paginated-query.ts";
export { usePresence, type PresenceState } from "./use-presence.ts";
export { useQuery, type UseQueryOptions } from "./use-query.ts";
