// The merge queue against a model: a tree is a map of files, as JSON, and fast-check orders all that waits.
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CheckSlots } from "../../extensions/subagent/landing/check-slots.ts";
import { MergeQueue } from "../../extensions/subagent/landing/merge-queue.ts";

const filesIn = (tree) => JSON.parse(tree);
const treeOf = (files) => JSON.stringify(Object.fromEntries(Object.entries(files).sort()));
/** Each command fails on a mark of its own. Two halves pass alone, and fail together. */
const passes = (command, tree) =>
  !tree.includes(`breaks-${command}`) && !(tree.includes("left") && tree.includes("right"));

class Story {
  tree = treeOf({});
  checks = [];
  landings = [];
  editsLeft = 0;
  running = 0;
  mostRunning = 0;
  checksBegun = 0;
  outcomes = new Map();

  constructor(pause, maxChecks, namesCulprit = false) {
    Object.assign(this, { pause, namesCulprit });
    this.queue = new MergeQueue(this.target(), new CheckSlots(() => maxChecks), 0);
  }

  target() {
    return {
      snapshot: () => this.pause().then(() => this.tree),
      merge: async ({ base, files: [file], text }, onto) => {
        await this.pause();
        const files = filesIn(onto);
        return files[file] === filesIn(base)[file] ? treeOf({ ...files, [file]: text }) : undefined;
      },
      refusal: () => undefined,
      exclusively: (work) => work(),
      land: async (merges, signal, onLanded) => {
        await this.pause();
        signal.throwIfAborted();
        const changes = merges.map(({ change }) => change);
        const written = changes.map(({ files: [file], text }) => [file, text]);
        this.tree = treeOf({ ...filesIn(this.tree), ...Object.fromEntries(written) });
        this.landings.push({ changes, tree: merges.at(-1).to });
        onLanded();
      },
    };
  }

  async check({ tree, commands, signal, onMachine }, run) {
    if (run.isChecking) throw new Error("Two checks in one checkout.");
    run.isChecking = true;
    this.checksBegun++;
    if (this.isRemote) onMachine({ name: "", network: this.hasManyMachines ? run.id : "one" });
    this.mostRunning = Math.max(this.mostRunning, ++this.running);
    await this.pause();
    // The user saves a file.
    if (this.editsLeft-- > 0)
      this.tree = treeOf({ ...filesIn(this.tree), notes: `${this.editsLeft}` });
    const hadCompany = this.running-- > 1 && !this.hasManyMachines;
    run.isChecking = false;
    if (signal.aborted) return { kind: "stopped" };

    const broken = commands.find((command) => !passes(command, tree));
    // As over a port that both want.
    const command = broken ?? (hadCompany && run.needsPort ? commands[0] : undefined);
    this.checks.push({ tree, commands, passed: !command });
    const culprits = Object.entries(filesIn(tree)).filter(([, text]) => text.includes("breaks"));
    const output = this.namesCulprit ? culprits.join() : "";
    return command ? { kind: "failed", command, output } : { kind: "passed" };
  }

  /** A child that resolves each conflict, and mends its change once it is told of a failure. */
  async play(run, rivals = []) {
    const { id, file, commands, race, stop } = run;
    const outcomes = [];
    this.outcomes.set(id, outcomes);
    const leave = this.queue.expect(id);
    let [base, text] = [this.tree, `${id} ${run.flaw}`];

    while (outcomes.length < 4) {
      await this.pause();
      const change = {
        ...{ key: id, id, files: [file], commands, race, base, text },
        ...{ environment: "", timeoutMs: 0, signal: stop.signal, onWait: () => {} },
        isRemote: this.isRemote,
        onMachine: () => {},
        checks: [],
        onCheck: () => change.checks.push(true),
        check: (request) => this.check(request, run),
        onLanded: () => {
          for (const other of [run, ...rivals]) other.stop.abort();
        },
      };
      let outcome = await this.queue.submit({ ...change, isTrial: run.isReviewed });
      if (outcome.kind === "passed") {
        await this.pause();
        outcome = await this.queue.submit({ ...change, passedOn: outcome.tree, isApproved: true });
      }
      expect(run.isChecking).toBeFalsy();
      outcomes.push({ ...outcome, change });
      if (!["conflict", "rejected"].includes(outcome.kind)) break;
      base = outcome.base;
      if (outcome.kind === "rejected") text = `${id} mended`;
    }
    leave();
  }
}

const anyRun = fc.record({
  file: fc.constantFrom("own", "own", "changelog", "index"),
  flaw: fc.constantFrom("", "", "", "breaks-test", "breaks-lint", "left", "right"),
  commands: fc.constantFrom(["test"], ["test"], ["test"], ["test", "lint"], ["lint"], []),
  race: fc.constantFrom(undefined, undefined, undefined, "race"),
  needsPort: fc.boolean(),
  isReviewed: fc.boolean(),
  isKilled: fc.constantFrom(false, false, false, false, true),
});

test("whatever the order, only what has passed lands, and only a change at fault hears of a failure", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.array(anyRun, { minLength: 1, maxLength: 9, size: "max" }),
    fc.record({
      maxChecks: fc.constantFrom(1, 1, 3),
      edits: fc.nat(4),
      names: fc.boolean(),
      machines: fc.constantFrom("here", "one", "many"),
    }),
    async (scheduler, drawn, { maxChecks, edits, names, machines }) => {
      const pause = () => scheduler.schedule(Promise.resolve());
      const story = new Story(pause, maxChecks, names);
      const runs = drawn.map((run, index) => ({
        ...run,
        id: `run-${index}`,
        file: run.file === "own" ? `file-${index}` : run.file,
        stop: new AbortController(),
      }));
      const rivals = runs.filter(({ race }) => race);
      const later = async (steps, act) => {
        for (let step = 0; step < steps; step++) await pause();
        act();
      };
      Object.assign(story, {
        editsLeft: edits,
        isRemote: machines !== "here",
        hasManyMachines: machines === "many",
      });
      await scheduler.waitFor(
        Promise.all([
          ...runs.map((run) => story.play(run, run.race ? rivals : [])),
          ...runs.map((run, index) => run.isKilled && later(index * 3, () => run.stop.abort())),
        ]),
      );

      const landed = story.landings.flatMap(({ changes }) => changes);
      expect(new Set(landed.map(({ id }) => id)).size).toBe(landed.length);
      expect(landed.filter(({ race }) => race).length).toBeLessThanOrEqual(1);
      expect(story.mostRunning).toBeLessThanOrEqual(maxChecks);

      for (const { changes, tree } of story.landings) {
        const { outranCheck } = story.outcomes.get(changes[0].id).at(-1);
        if (outranCheck) seen.add("outran");
        for (const change of outranCheck ? changes : [])
          expect(change.checks.length).toBeGreaterThan(2);
        if (changes.length > 1) seen.add("batch");
        for (const command of outranCheck ? [] : changes.flatMap(({ commands }) => commands)) {
          const proves = (check) => check.passed && check.commands.includes(command);
          expect(story.checks.filter(proves).map((check) => check.tree)).toContain(tree);
        }
      }

      for (const run of runs) {
        const outcomes = story.outcomes.get(run.id);
        const kinds = outcomes.map(({ kind }) => kind);
        for (const kind of kinds) seen.add(kind);
        expect(kinds.at(-1) === "landed").toBe(landed.some(({ id }) => id === run.id));
        if (run.isReviewed && kinds.at(-1) === "landed")
          expect(landed.find(({ id }) => id === run.id).isApproved).toBe(true);
        expect(kinds.filter((kind) => kind === "conflict").length).toBeLessThanOrEqual(1);
        if (kinds.includes("withdrawn")) expect(run.isKilled || Boolean(run.race)).toBe(true);

        for (const { base, change } of outcomes.filter(({ kind }) => kind === "rejected")) {
          const alone = treeOf({ ...filesIn(base), [run.file]: change.text });
          expect(run.commands.every((command) => passes(command, alone))).toBe(false);
        }
      }
    },
  );
  await fc.assert(property, { seed: 23, numRuns: 300 });
  expect([...seen].sort().join()).toBe("batch,conflict,landed,outran,rejected,withdrawn");
});

test.for([
  ["all are sound", [], false, 1],
  ["all are sound and reviewed", [], false, 1, true],
  ["one is at fault", [5], false, 6],
  ["the output names the one at fault", [5], true, 4],
])(
  "of eight changes that wait together, %s",
  async ([, faulty, namesCulprit, mostChecks, isReviewed]) => {
    const story = new Story(async () => {}, 1, namesCulprit);
    const runs = Array.from({ length: 8 }, (_, index) => ({
      id: `run-${index}`,
      file: `file-${index}`,
      flaw: faulty.includes(index) ? "breaks-test" : "",
      commands: ["test"],
      isReviewed,
      stop: new AbortController(),
    }));
    await Promise.all(runs.map((run) => story.play(run)));

    expect(Object.keys(filesIn(story.tree))).toHaveLength(8);
    expect(story.checks.length).toBeLessThanOrEqual(mostChecks);
  },
);

test("on other machines, changes are checked on top of each other, and no failure is repeated", async () => {
  const story = new Story(() => setImmediate(), 8);
  Object.assign(story, { isRemote: true, hasManyMachines: true });
  const runs = Array.from({ length: 8 }, (_, index) => ({
    id: `run-${index}`,
    file: `file-${index}`,
    flaw: index === 5 ? "breaks-test" : "",
    commands: ["test"],
    stop: new AbortController(),
  }));
  await Promise.all(runs.map((run) => story.play(run)));

  const firstTrees = story.checks.slice(0, 6).map(({ tree }) => Object.keys(filesIn(tree)).length);
  expect(firstTrees).toEqual([1, 2, 3, 4, 5, 6]);
  const [rejection] = story.outcomes.get("run-5");
  expect(rejection.kind).toBe("rejected");
  expect(rejection.change.checks).toHaveLength(1);
  expect(Object.keys(filesIn(story.tree))).toHaveLength(8);
});

test("on other machines, a long queue with many failures finds several of them at a time", async () => {
  const story = new Story(() => setImmediate(), 8);
  Object.assign(story, { isRemote: true, hasManyMachines: true });
  const runs = Array.from({ length: 32 }, (_, index) => ({
    id: `run-${index}`,
    file: `file-${index}`,
    flaw: index % 4 === 1 ? "breaks-test" : "",
    commands: ["test"],
    stop: new AbortController(),
  }));
  await Promise.all(runs.map((run) => story.play(run)));

  expect(runs.map(({ id }) => story.outcomes.get(id).map(({ kind }) => kind))).toEqual(
    runs.map(({ flaw }) => (flaw ? ["rejected", "landed"] : ["landed"])),
  );
  const passed = story.checks.filter(({ passed }) => passed).map(({ tree }) => tree);
  for (const { tree } of story.landings) expect(passed).toContain(tree);
  // Stacking alone would throw a whole stack away for each of the eight.
  expect(story.checksBegun).toBeLessThan(80);
});

test("a machine that cannot be reached is tried once for each batch of a stack", async () => {
  const story = new Story(() => setImmediate(), 4);
  story.check = async () => {
    story.checksBegun++;
    return { kind: "unreachable", cause: "no route" };
  };
  const submit = (id) =>
    story.queue.submit({
      ...{ key: id, id, files: [id], commands: ["test"], base: story.tree, text: id },
      ...{ isRemote: true, timeoutMs: 0, signal: new AbortController().signal },
      ...{ onWait: () => {}, onCheck: () => {}, check: story.check },
    });

  const outcomes = await Promise.all([..."abcdefgh"].map(submit));
  expect(outcomes).toMatchObject(Array(8).fill({ verdict: { kind: "unreachable" } }));
  expect(story.checksBegun).toBe(4);
});

test("a wait for other runs leaves no timer that would keep pi from exiting", async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout");
  const story = new Story(() => setImmediate(), 1);
  story.queue = new MergeQueue(story.target(), new CheckSlots(() => 1), 5000);
  const before = timers();
  await Promise.all(
    ["early", "late"].map((id) =>
      story.play({ id, file: id, commands: ["test"], stop: new AbortController() }),
    ),
  );
  expect(timers().length).toBeLessThanOrEqual(before.length);
});
