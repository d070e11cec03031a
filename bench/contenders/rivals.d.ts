// Declared here so that type checks need no install.
declare module "tinybase/common" {
  export function getHlcFunctions(): [getNextHlc: () => string];
  export function getUniqueId(length: number): string;
}
