/** Guards nothing: the server listens on loopback for the length of one scenario. */
export const TRIPLIT_JWT_SECRET = "benchmark-only";
