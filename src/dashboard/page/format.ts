export const formatTime = (atMs: number): string => new Date(atMs).toLocaleTimeString("en-GB");

export const formatMoment = (atMs: number): string =>
  new Date(atMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
