import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, filesBelow, test } from "../harness.ts";
import { ROOT } from "../rig/world.ts";
import { read } from "./pages.ts";

const SOURCE = "extensions/subagent";

test("every file and every name in the architecture page exists", () => {
  const quoted = read("docs/architecture.md").match(/(?<=`)[\w./-]+(?=`)/g);
  const paths = quoted.filter((name) => /^\w.*(\.ts|\/)$/.test(name));
  const isThere = (path) => [SOURCE, "."].some((folder) => existsSync(join(ROOT, folder, path)));
  expect(paths.filter((path) => !isThere(path))).toEqual([]);

  const source = [SOURCE, "test/invariants", "test/rig"]
    .flatMap((folder) => filesBelow(join(ROOT, folder)))
    .map((file) => read(file.slice(ROOT.length)))
    .join();
  const names = quoted.filter((name) => /^[A-Za-z_]+$/.test(name) && /[A-Z]/.test(name));
  expect(names).toContain("CHECKS");
  expect(names.filter((name) => name !== "CI" && !source.includes(name))).toEqual([]);
});
