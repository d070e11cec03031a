type Cell = string | number | null | undefined;

const NUMBER_FORMAT = new Intl.NumberFormat("en-US", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

/** Padded, so that it reads as well in a terminal as in a page. */
export function markdownTable(headings: string[], rows: Cell[][]): string {
  const columns = headings.map((heading, index) =>
    formatColumn(
      heading,
      rows.map((row) => row[index]),
    ),
  );
  const lines = Array.from({ length: rows.length + 2 }, (_, line) => columns.map((column) => column[line]));
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function formatColumn(heading: string, cells: Cell[]): string[] {
  const texts = cells.map((cell) => (typeof cell === "number" ? NUMBER_FORMAT.format(cell) : (cell ?? "–")));
  const width = Math.max(heading.length, ...texts.map((text) => text.length));
  return cells.some((cell) => typeof cell === "string")
    ? [heading, "-".repeat(width), ...texts].map((text) => text.padEnd(width))
    : [heading, ":".padStart(width, "-"), ...texts].map((text) => text.padStart(width));
}
