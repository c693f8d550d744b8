// What is remembered of a private folder may no longer hold when it serves the next run, check or commit.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { CheckoutPool } from "../../extensions/subagent/checkout/checkout-pool.ts";
import { findChanged } from "../../extensions/subagent/checkout/folders.ts";
import { Verifier } from "../../extensions/subagent/checkout/verifier.ts";
import { BranchFiles } from "../../extensions/subagent/git/branch-files.ts";
import { findRepository } from "../../extensions/subagent/git/repository.ts";
import { ShadowRepository } from "../../extensions/subagent/git/shadow-repository.ts";
import { COMMIT, repository } from "../changes-kit.ts";
import { expect, filesBelow, test } from "../harness.ts";

const { signal } = new AbortController();

const sh = (cwd, script) =>
  execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8", stdio: "pipe" }).trim();

async function shadowOf(world) {
  const project = await findRepository(world.project);
  return { project, shadow: await ShadowRepository.create(join(world.root, "shadow"), project) };
}

async function checkOut(world) {
  const { project, shadow } = await shadowOf(world);
  const { root } = project;
  const checkout = new CheckoutPool(
    { repository: project, shadow, betweenSwaps: (work) => work() },
    { root, paths: [root], outerRoots: [], isCovered: false },
  ).take();
  const start = await checkout.refresh(signal);
  const verifier = new Verifier(checkout, shadow, start);

  const treeAfter = (script) => {
    sh(checkout.folder, script);
    return checkout.capture({ excluded: verifier.excluded, base: start });
  };
  const outputOfCheck = async (tree, script) => {
    let output = "";
    const verify = async () => {
      output = sh(checkout.folder, script);
      return true;
    };
    await verifier.passes(tree, { verify });
    return output;
  };
  return { checkout, start, treeAfter, outputOfCheck };
}

test("a repository that the user has moved out of the tree, and linked, is left alone", async ({
  world,
}) => {
  repository(world, { ".gitignore": "deps/\n" });
  sh(world.project, `git init -q deps/lib; cd deps/lib; ${COMMIT} --allow-empty -m one`);
  const { checkout } = await checkOut(world);

  sh(world.project, "mv deps/lib ..; ln -s ../../lib deps/lib");
  const files = filesBelow(join(world.root, "lib"));
  await checkout.refresh(signal);
  expect(filesBelow(join(world.root, "lib"))).toEqual(files);
});

test("a check's output is not removed through a link that has taken its folder's place", async ({
  world,
}) => {
  repository(world, { ".gitignore": "modules\n" });
  world.write("modules/installed", "");
  const { start, treeAfter, outputOfCheck } = await checkOut(world);
  await outputOfCheck(start, "touch modules/build.log");

  world.write("modules/build.log", "the user's");
  const tree = await treeAfter(`rm -r a.txt modules; ln -s ${world.project}/modules`);
  await outputOfCheck(tree, "true");
  expect(existsSync(join(world.project, "modules/build.log"))).toBe(true);
});

test("a cache folder that one check removed and the next made again stops no later check", async ({
  world,
}) => {
  repository(world, { ".gitignore": "modules/\n" });
  world.write("modules/.cache/old", "");
  const { start, treeAfter, outputOfCheck } = await checkOut(world);
  await outputOfCheck(start, "sleep 0.02; rm -r modules/.cache");
  await outputOfCheck(start, "mkdir modules/.cache; touch modules/.cache/new");
  expect(await outputOfCheck(await treeAfter("rm a.txt"), "ls modules/.cache")).toBe("");
});

/** As the make of a Mac. Python's bytecode knows its source by whole seconds too. */
const BUILD_BY_SECONDS = `seconds() { date -r "$1" +%s; }
  if [ ! -e built ] || [ "$(seconds source)" -gt "$(seconds built)" ]; then cp source built; fi; cat built`;

const startOfSecond = () => sleep(1000 - (Date.now() % 1000));

test("a build that knows only whole seconds sees the tree of the next check", async ({ world }) => {
  repository(world, { ".gitignore": "built\n", source: "bad\n" });
  const { start, treeAfter, outputOfCheck } = await checkOut(world);
  const good = await treeAfter("echo good > source");

  await startOfSecond();
  expect(await outputOfCheck(good, BUILD_BY_SECONDS)).toBe("good");
  expect(await outputOfCheck(start, BUILD_BY_SECONDS)).toBe("bad");
});

test("a build that knows only whole seconds sees that a check's own edit was taken back", async ({
  world,
}) => {
  repository(world, { ".gitignore": "built\n", source: "bad\n" });
  const { start, outputOfCheck } = await checkOut(world);

  await startOfSecond();
  expect(await outputOfCheck(start, `echo good > source; ${BUILD_BY_SECONDS}`)).toBe("good");
  expect(await outputOfCheck(start, BUILD_BY_SECONDS)).toBe("bad");
});

test("a large folder is searched where find lacks -cnewer, as busybox's does", async ({
  world,
}) => {
  const refusal = '#!/bin/sh\necho "find: unrecognized: -cnewer" >&2; exit 1';
  world.write("../bin/find", refusal, 0o755);
  vi.stubEnv("PATH", `${world.root}/bin:${process.env.PATH}`);
  for (let file = 0; file < 600; file++) world.write(`many/${file}`, "");

  const search = { since: 0, scratch: world.root, skipped: [] };
  const changed = await findChanged(world.project, search).finally(vi.unstubAllEnvs);
  expect(changed.filter((name) => name.startsWith("many/"))).toHaveLength(600);
});

test("a branch on which a link has taken a submodule's place removes nothing behind it", async ({
  world,
}) => {
  repository(world);
  world.write("../deps/lib/work", "the user's");
  const withSubmodule = sh(
    world.project,
    `git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),deps/lib"
      ${COMMIT} -m submodule; git rev-parse HEAD`,
  );
  const { project, shadow } = await shadowOf(world);
  const files = new BranchFiles(project, shadow, join(shadow.dir, "branch"));
  const tip = await files.read(withSubmodule);

  const input = join(world.root, "deps/lib");
  const link = (await shadow.git(["hash-object", "-w", "--stdin"], { input })).trim();
  const tree = await shadow.withChanges(tip.tree, [{ name: "deps/lib", after: `120000 ${link}` }]);
  sh(world.project, "git config user.name user; git config user.email user@example.invalid");
  await files.commit(tip, tree, { message: "link", isSigned: false });
  await files.read(withSubmodule);
  expect(existsSync(join(world.root, "deps/lib/work"))).toBe(true);
});
