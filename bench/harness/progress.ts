/** On stderr, which leaves stdout to the tables. */
export function reportProgress(message: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${message}`);
}
