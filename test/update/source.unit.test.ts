import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { PACKAGE_DIR } from "../../extensions/subagent/config/paths.ts";
import { Source } from "../../extensions/subagent/update/source.ts";

const filesIn = (dir) =>
  readdirSync(dir, { recursive: true })
    .filter((name) => !name.endsWith(".DS_Store"))
    .sort();

test("the copy that children load after an update lacks no file", () => {
  // All files are newer than this, as after an update.
  vi.spyOn(Date, "now").mockReturnValueOnce(0);
  const copy = new Source().pathOf("");
  const original = join(PACKAGE_DIR, "extensions", "subagent");
  expect(copy).not.toBe(original);
  onTestFinished(() => rmSync(join(copy, "../.."), { recursive: true }));

  expect(filesIn(copy)).toEqual(filesIn(original));
});
