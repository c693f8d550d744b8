// The README and the pages under docs/, and the examples in them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../rig/world.ts";

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (/\.md$/.test(name) ? `docs/${name}` : [])),
];
export const BLOCKS = PAGES.flatMap((page) => [
  ...read(page).matchAll(/^```(.+)\n([\s\S]*?)^```$/gm),
]);

export function examples(kind) {
  const found = BLOCKS.filter((block) => block[1] === kind).map((block) => block[2]);
  expect(found).not.toEqual([]);
  return found;
}
