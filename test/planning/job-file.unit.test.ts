// Job files as people type and save them.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { placesBefore } from "../../extensions/subagent/jobs/rewrite.ts";
import { JobFile } from "../../extensions/subagent/planning/job-file.ts";

const folder = mkdtempSync(join(tmpdir(), "job-file-"));
afterAll(() => rmSync(folder, { recursive: true }));

function open(text) {
  writeFileSync(join(folder, "sweep.yaml"), text);
  return new JobFile(join(folder, "sweep.yaml")).request;
}

const CLEAN = `agent: worker
task: Mend {item}.
cwd: "{item}"
verify: "true"
each: ["1.10", "007"]
chain: true
pilot: 3
`;
const MEANT = {
  label: "sweep",
  agent: "worker",
  task: "Mend {item}.",
  cwd: "{item}",
  verify: "true",
  each: ["1.10", "007"],
  chain: true,
  pilot: 3,
};

test.for([
  ["as it is", CLEAN],
  ["from Windows", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["without quotes", CLEAN.replaceAll('"', "")],
  ["with other spellings", CLEAN.replace("chain: true", "Chain: yes").replace("3", '"3"')],
  ["with comments", `---\n# A sweep\n${CLEAN.replace("worker", "worker # the cheap one")}`],
  ["between --- lines", `---\n${CLEAN}---\n# The end\n`],
  ["as JSON with tabs", JSON.stringify({ $schema: "x", ...MEANT }, null, "\t")],
  ["as JSON with comments", `// A sweep\n${JSON.stringify(MEANT).replace(/}$/, ", /* end */ }")}`],
])("a job file %s", ([, text]) => {
  expect(open(text)).toEqual(MEANT);
});

test.for([
  ["verfy: npm test", /:3: "verfy" is no parameter of a job file \(did you mean verify\?\)/],
  ["verify: [ -f a.js ]", /:3: verify must be one text/],
  ["verify: ! [ -f a.js ]", /:3: verify must be one text/],
  ["verify:", /:3: verify has no value/],
  ["context: See issue #12 first", /:3: context has a "#"/],
  ["context: Note: be brief", /:3: not valid YAML.*quotes/],
  ["context: “Be brief”", /:3: context is in curly quotes/],
  ["protect: *.lock", /:3: .*quotes/],
  ["timeoutMs: 5m", /:3: timeoutMs must be a plain number/],
  ["race: maybe", /:3: race must be true or false/],
  ["isolation: docker", /:3: isolation must be/],
  ["each: []", /:3: each is empty/],
  ["each: a, b", /:3: each must be a list/],
  ["prompt: Other.", /:3: prompt gives task a second time/],
  ["job: other.yaml", /:3: "job" is no parameter/],
  ["checkOn: [sh]", /:3: "checkOn" is no parameter/],
  ["tasks:\n  - agent: a\n    task: b\n    aftr: c", /:6: "aftr" is no parameter of a task/],
  ["tasks:\n  - {agent: a, task: b}\n  - task: c", /:5: Task 2 must be/],
  ["tasks:\n\t- agent: a", /:4: .*spaces, not tabs$/],
  ["```", /:3: .*remove the ``` lines$/],
  ["verify:\u00a0npm test", /:3: .*no-break space; type a plain one$/],
  ["task: Again.", /:3: .*unique$/],
  ["---\nagent: scout", /:3: .*remove this --- line$/],
  ["context: @alice asked", /:3: .*quotes/],
  ["maxCostUsd: 0", /:3: maxCostUsd is 0/],
  ["maxFailures: 0", /:3: maxFailures is 0/],
])("%s is an error with its line", ([line, error]) => {
  expect(() => open(`agent: worker\ntask: Go.\n${line}\n`)).toThrow(error);
});

test.for([
  ["verify: ! grep -q tape a.js", { verify: "! grep -q tape a.js" }],
  ['verify: ! "./has tape"', { verify: '! "./has tape"' }],
  ["verify: ! false", { verify: "! false" }],
  ["context: &c ! grep a\nverify: *c", { verify: "! grep a" }],
  ["protect:\n  - test/*\n  - !test/new.js", { protect: ["test/*", "!test/new.js"] }],
])("%s keeps its exclamation mark", ([line, meant]) => {
  expect(open(`agent: worker\ntask: Go.\n${line}\n`)).toMatchObject(meant);
});

test("a pilot of 0 is none", () => {
  expect(open("agent: worker\ntask: Go.\npilot: 0\n").pilot).toBeUndefined();
});

test("a task is known again by its label, its text or its place", () => {
  const [a, b, c, d] = ["a", "b", "c", "d"].map((task) => ({ agent: "worker", task }));
  const labelled = (task) => ({ ...task, label: "api" });
  expect(placesBefore([a, b], [c, a, b])).toEqual([undefined, 0, 1]);
  expect(placesBefore([a, b], [a, d])).toEqual([0, 1]);
  expect(placesBefore([labelled(a), b], [b, labelled(d)])).toEqual([1, 0]);
  expect(placesBefore([labelled(a)], [b])).toEqual([undefined]);
  expect(placesBefore([a, b], [labelled(b), a])).toEqual([1, 0]);
  const inFolder = (cwd) => ({ ...a, cwd });
  expect(placesBefore(["x", "y"].map(inFolder), ["new", "x", "y"].map(inFolder))).toEqual([
    undefined,
    0,
    1,
  ]);
  expect(placesBefore([a, a], [a, a, a])).toEqual([0, 1, undefined]);
});
