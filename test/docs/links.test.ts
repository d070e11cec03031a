import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { repositoryRoot } from "../support/bundle.ts";
import { pages } from "./pages.ts";

function linksOf(text: string) {
  const prose = text.replace(/```.*?```/gs, "").replace(/`[^`\n]*`/g, "");
  return Array.from(prose.matchAll(/\]\((?!https?:)([^)\s]+)\)/g), ([, link]) => link!);
}

function anchorsOf(path: string) {
  return Array.from(readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every link leads to a file, and to a heading in it if it names one", () => {
  const broken = pages.flatMap(({ path, text }) =>
    linksOf(text)
      .filter((link) => {
        const [file, anchor] = link.split("#");
        const target = join(repositoryRoot, file ? join(dirname(path), file) : path);
        return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
      })
      .map((link) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const linked = linksOf(pages.find(({ path }) => path === "README.md")!.text);
  expect(
    pages.map(({ path }) => path).filter((path) => path.startsWith("docs/") && !linked.includes(path)),
  ).toEqual([]);
});
