import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { Value } from "typebox/value";
import { subagentOutput } from "../../extensions/subagent/tools/declarations.ts";
import { repository, withoutBubblewrap } from "../changes-kit.ts";
import { expect, statuses, test } from "../harness.ts";
import { ROOT } from "../rig/world.ts";
import { examples, read } from "./pages.ts";

test("the example calls run, and their results fit the output schema", async ({ world }) => {
  repository(world, {
    "package.json": { scripts: { test: "true" } },
    "package-lock.json": { lockfileVersion: 3, packages: { "": {} } },
    ".npmrc": "audit=false\nupdate-notifier=false\n",
  });
  const pi = await world.local(withoutBubblewrap(world));
  for (const text of examples("json subagent")) {
    const outcome = await pi.delegate(JSON.parse(text));
    expect(new Set(statuses(outcome)), outcome.text).toEqual(new Set(["completed"]));
    expect(outcome.text).not.toContain("Ignored");
    expect(Value.Check(subagentOutput, { results: outcome.results })).toBe(true);
  }
});

test("the codemode workflow loops, fans out and sees failures", async ({ world }) => {
  world.child = ({ system, last }) => {
    if (last.text.includes("tax.js")) return { status: 400, text: "content refused" };
    if (system.includes("You are a worker"))
      return last.text.includes("FAIL") ? "mended" : "first try";
    return last.text.includes("mended") ? "PASS" : "FAIL: no check for null";
  };
  const pi = await world.local({ args: ["--tools", "+codemode"] });
  const { text } = await pi.call("codemode", { code: examples("js")[0] });
  expect(text).toMatch(
    /cart\.js: passed on attempt 2\ntax\.js: The model request failed.*content refused/,
  );
  expect(world.childRequests).toHaveLength(5);
  await pi.prompt("anything else?");
  expect(pi.pushes()).toEqual([]);
  // Three replies to the parent, and four that children got.
  expect((await pi.request("get_session_stats")).cost).toBeCloseTo(0.14);
});

test("the schemas are those that npm run schemas writes", async ({ world }) => {
  await execa("tsx", ["scripts/schemas.ts", world.project], { cwd: ROOT, preferLocal: true });
  for (const name of ["agents.schema.json", "settings.schema.json", "job.schema.json"]) {
    expect(read(`schemas/${name}`)).toBe(readFileSync(join(world.project, name), "utf8"));
  }
});
