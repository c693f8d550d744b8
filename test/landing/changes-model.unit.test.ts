// Random edits by several runs and by the user, then random apply and undo, against a plain model.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { vi } from "vitest";
import { findChangeSet } from "../../extensions/subagent/landing/change-store.ts";
import { Conflict } from "../../extensions/subagent/landing/swap.ts";
import { landSets } from "../../extensions/subagent/workspace/replay.ts";
import { Workspaces } from "../../extensions/subagent/workspace/workspaces.ts";
import { expect, git, test } from "../harness.ts";

// A cell is one line of a long file, far enough from the next to merge, or a whole small file.
const LINE_CELLS = [0, 1, 2];
const FILE_CELLS = [3, 4];
const RUNS = [0, 1, 2];
const START = ["start", "start", "start", "start", undefined];

function writeCells(folder, cells) {
  const filler = (cell) =>
    Array.from({ length: 8 }, (_, line) => `filler ${cell}.${line}\n`).join("");
  writeFileSync(
    join(folder, "long"),
    LINE_CELLS.map((cell) => `${cell}=${cells[cell]}\n${filler(cell)}`).join(""),
  );
  for (const cell of FILE_CELLS) {
    if (cells[cell] === undefined) rmSync(join(folder, `small-${cell}`), { force: true });
    else writeFileSync(join(folder, `small-${cell}`), `${cell}=${cells[cell]}`);
  }
}

function readCells(folder) {
  const files = readdirSync(folder).filter((name) => name !== ".git");
  const text = files.map((name) => readFileSync(join(folder, name), "utf8")).join("\n");
  expect(text).not.toContain("<<<<");
  return START.map((_, cell) => new RegExp(`^${cell}=(.*)`, "m").exec(text)?.[1]);
}

/** Three-way, cell by cell. Undefined on a conflict. */
function merged(base, ours, theirs) {
  const clashes = base.some(
    (was, cell) => ours[cell] !== was && theirs[cell] !== was && ours[cell] !== theirs[cell],
  );
  return clashes
    ? undefined
    : base.map((was, cell) => (theirs[cell] === was ? ours[cell] : theirs[cell]));
}

const edits = fc.array(
  fc.record({ cell: fc.constantFrom(...LINE_CELLS, ...FILE_CELLS), removes: fc.boolean() }),
  { minLength: 1, maxLength: 2 },
);
const userEdit = fc.record({ act: fc.constant("edit"), edits });
const onRun = (...acts) =>
  fc.record({ act: fc.constantFrom(...acts), run: fc.constantFrom(...RUNS) });
const stories = fc.record({
  runs: fc.tuple(
    ...RUNS.map(() =>
      fc.record({
        edits,
        fate: fc.constantFrom("land", "land", "keep"),
        meanwhile: fc.option(userEdit, { freq: 2 }),
      }),
    ),
  ),
  later: fc.array(
    fc.oneof(userEdit, onRun("apply", "undo"), onRun("apply", "undo"), onRun("undo")),
    { minLength: 4, maxLength: 8 },
  ),
});

test("the tree is always what the model says, and nobody's work is lost", async ({
  world,
  onTestFinished,
}) => {
  vi.stubEnv("PI_CODING_AGENT_DIR", world.agentDir);
  onTestFinished(() => vi.unstubAllEnvs());
  const seen = new Set();
  let serial = 0;
  const edited = (cells, changes) =>
    changes.reduce(
      (all, { cell, removes }) =>
        all.with(cell, removes && FILE_CELLS.includes(cell) ? undefined : `v${++serial}`),
      cells,
    );

  const play = async ({ runs, later }) => {
    const root = join(world.root, `story-${++serial}`);
    mkdirSync(root);
    git(root, "init", "-q");
    let tree = START;
    writeCells(root, tree);
    const editAsUser = (change) => {
      tree = edited(tree, change.edits);
      writeCells(root, tree);
    };
    const workspaces = new Workspaces({}, { bindProblem: async () => "none" }, 0, () => {});

    const started = [];
    for (const [index, { edits, fate }] of runs.entries()) {
      const name = `run-${index}@${++serial}`;
      const workspace = await workspaces.open({
        name,
        cwd: root,
        isIsolated: true,
        fate,
        builtOn: [],
        commands: [],
        onAccess: () => {},
        signal: new AbortController().signal,
      });
      workspace.beforeAttempt();
      const set = { name, before: tree, after: edited(tree, edits), state: "kept" };
      writeCells(workspace.access.detour.copy, set.after);
      started.push({ workspace, set });
    }

    const move = (set, state) => {
      const next =
        state === "applied"
          ? merged(set.before, tree, set.after)
          : merged(set.after, tree, set.before);
      seen.add(`${state} ${next ? "works" : "conflicts"}`);
      if (!next) return false;
      Object.assign(
        set,
        state === "applied" ? { before: tree, after: next } : { before: next, after: tree },
        { state },
      );
      tree = next;
      return true;
    };

    for (const [index, { workspace, set }] of started.entries()) {
      if (runs[index].meanwhile) editAsUser(runs[index].meanwhile);
      const isEmpty = set.before.every((was, cell) => was === set.after[cell]);
      await workspace.keeper.save();
      const runner = { setup: [], verify: [], timeoutMs: 0, onWait: () => {} };
      const run = { id: set.name, askedForAt: 0, environment: "", onLanded: () => {} };
      const accepted =
        !workspace.isToLand || (await workspace.candidate.land(runner, run)).kind === "landed";
      await workspace.collect([]);
      expect(accepted).toBe(isEmpty || runs[index].fate === "keep" || move(set, "applied"));
      if (isEmpty) set.state = undefined;
      expect(readCells(root)).toEqual(tree);
    }

    const workingTree = await workspaces.workingTreeOf(root);
    for (const step of later) {
      const { set } = started[step.run ?? 0];
      const state = step.act === "apply" ? "applied" : "undone";
      if (step.act === "edit") editAsUser(step);
      else if (set.state && (set.state === "applied") === (step.act === "undo")) {
        const error = await landSets(workingTree, [findChangeSet(set.name)], state).then(
          () => undefined,
          (cause) => cause,
        );
        expect(error).toEqual(move(set, state) ? undefined : expect.any(Conflict));
      }
      expect(readCells(root)).toEqual(tree);
    }
    expect(started.map(({ set }) => findChangeSet(set.name)?.state)).toEqual(
      started.map(({ set }) => set.state),
    );
    await workspaces.close();
  };

  await fc.assert(fc.asyncProperty(stories, play), { seed: 12, numRuns: 10, endOnFailure: true });
  expect([...seen].sort()).toEqual([
    "applied conflicts",
    "applied works",
    "undone conflicts",
    "undone works",
  ]);
});
