import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, filesBelow, test } from "../harness.ts";
import { ROOT } from "../rig/world.ts";
import { read } from "./pages.ts";

const SOURCE = "extensions/subagent";

test("every file and every name in the developers' pages exists", () => {
  const quoted = (read("docs/architecture.md") + read("docs/testing.md")).match(
    /(?<=`)[\w./-]+(?=`)/g,
  );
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

test("every folder of the source and every npm script is described", () => {
  const tree = /^extensions\/subagent\/\n[^`]+/m.exec(read("docs/architecture.md"))[0];
  expect(readdirSync(join(ROOT, SOURCE)).filter((name) => !tree.includes(` ${name}`))).toEqual([]);

  const scripts = Object.keys(JSON.parse(read("package.json")).scripts);
  expect(scripts.filter((name) => !read("docs/testing.md").includes(`${name}\``))).toEqual([]);
});
