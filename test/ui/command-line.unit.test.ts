import { expect, test } from "vitest";
import { CALL_KEYS } from "../../extensions/subagent/planning/request.ts";
import { CALL_OPTIONS, callOf } from "../../extensions/subagent/ui/call-options.ts";
import { parseCommandLine } from "../../extensions/subagent/ui/command-line.ts";
import { SUBCOMMANDS } from "../../extensions/subagent/ui/subcommands.ts";

function parsed(line) {
  const [, name, rest] = /^(\S+)(.*)$/s.exec(line);
  return parseCommandLine(rest, SUBCOMMANDS[name]);
}

function call(line) {
  const { words, text, options } = parsed(`run ${line}`);
  return callOf(words.role, text, options);
}

test.for([
  "look  around",
  `it's "half - quoted`,
  `"quoted"`,
  `"a" and "b"`,
  "- first\n- second",
  "-1 is wrong",
  "--- a/x.ts",
  "run git push --force",
  "explain git commit --no-verify",
  "say what --model does in pi",
  "add an option --verify",
  "a -- b",
  "C:\\temp\\",
])("a task is passed on as typed: %s", (task) => {
  expect(call(`worker ${task}`)).toEqual({ agent: "worker", task });
  expect(parsed(`send w-1 ${task}`).text).toBe(task);
});

test.for([
  ["worker --isolated --verify false go", { isolation: "worktree", verify: "false" }],
  ["--isolation=worktree worker --no-apply go", { isolation: "worktree", apply: false }],
  ["worker --apply false --fork go", { apply: false, fork: true }],
  [`worker --verify 'test "$a" = --b' go`, { verify: 'test "$a" = --b' }],
  [`worker --verify="grep \\"a\\d\\" x" "go"`, { verify: 'grep "a\\d" x' }],
  [`worker "go" --max-cost-usd .5 --timeoutMs 0`, { maxCostUsd: 0.5, timeoutMs: 0 }],
  ["worker --protect test/,*.lock --protect a.js go", { protect: ["test/", "*.lock", "a.js"] }],
  ["worker --max-cost-usd 0 go", { maxCostUsd: 0 }],
  ["worker --each a --each 'b c' --thinking low go", { each: ["a", "b c"], thinkingLevel: "low" }],
  [
    "worker --label x -- --fork is 'broken --fork",
    { label: "x", task: "--fork is 'broken --fork" },
  ],
  [
    `worker --attachments '[{"name":"a","content":"b"}]' go`,
    { attachments: [{ name: "a", content: "b" }] },
  ],
])("run %s", ([line, options]) => {
  expect(call(line)).toEqual({ agent: "worker", task: "go", ...options });
});

test.for([
  ["worker --isolatd go", "no option --isolatd (did you mean --isolated?)"],
  ["worker --read-only go", "no option --read-only"],
  ["worker fix it --isolated", "--isolated could be an option or a part of the text"],
  ["worker fix it --verify 'npm test' --no-apply", "--verify could be an option"],
  ["worker --verify --isolated go", "--verify needs a value"],
  ["worker --verify= go", "--verify needs a value"],
  ["worker --verify '' go", "--verify needs a value"],
  ["worker --verify 'npm test go", "A quote must close"],
  ["worker --protect “test/” go", "Type straight quotes"],
  ["worker —isolated go", "Type --isolated"],
  ["worker --fork –no-apply go", "Type --no-apply"],
  ["worker -verify=true go", "Type --verify"],
  ["worker --verify a --verify b go", "--verify is given twice"],
  ["worker --timeout-ms 5m go", 'needs a number, not "5m"'],
  ["worker --fork=maybe go", 'true or false, not "maybe"'],
  ["worker --isolated --isolation none go", "not both"],
  ["worker --cleanup never go", "cleanup"],
  [`worker "go" --fork now`, '"now" was not expected'],
])("run %s is refused", ([line, cause]) => {
  expect(() => call(line)).toThrow(
    expect.objectContaining({ name: "Refusal", message: expect.stringContaining(cause) }),
  );
});

test("every parameter of a call is an option of run, but for those that name the work", () => {
  const others = CALL_KEYS.filter((name) => !(name in CALL_OPTIONS));
  expect(others).toEqual(["agent", "task", "tasks", "job", "fresh"]);
});

test("no subcommand ignores a word or an option", () => {
  for (const [name, { rest }] of Object.entries(SUBCOMMANDS)) {
    expect(() => parsed(`${name} --nonsense`), name).toThrow("no option --nonsense");
    if (rest) expect(JSON.stringify(parsed(`${name} a b c d`)), name).toMatch(/a.*b.*c.*d"/);
    else expect(() => parsed(`${name} a b c d`), name).toThrow("was not expected");
  }
});

test("words find their place in any order, and may be quoted", () => {
  expect(parsed("log 1 tools 5").words).toEqual({ id: "1", limit: "5", tools: "tools" });
  expect(parsed("watch pane").words).toEqual({ pane: "pane" });
  expect(parsed("watch w-1 pane").words).toEqual({ id: "w-1", pane: "pane" });
  expect(parsed(`undo "my label" it's #2`).ids).toEqual(["my label", "it's", "#2"]);
  expect(() => parsed("undo w-1 -- a.ts")).toThrow('"--" was not expected');
});

test("the options of resume may follow its message, and paths may look like options", () => {
  expect(parsed("resume job-1 use --report as before --model big --max-cost-usd 5")).toMatchObject({
    text: "use --report as before",
    options: { model: "big", maxCostUsd: 5 },
    lookalikes: ["--report"],
  });
  expect(parsed(`apply w-1 -- "a b.ts" --odd`)).toMatchObject({
    ids: ["w-1"],
    paths: ["a b.ts", "--odd"],
  });
});
