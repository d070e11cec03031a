/** A Worker that hands every request to one Durable Object. */
export const singleStoreWorker: ExportedHandler<{ STORE: DurableObjectNamespace }> = {
  fetch: (request, env) => env.STORE.getByName("bench").fetch(request),
};
