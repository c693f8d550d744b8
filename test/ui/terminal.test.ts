// pi's real terminal interface, driven through tmux.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { isolated, read, repository, tasksAreCommands } from "../changes-kit.ts";
import {
  test as base,
  bash,
  calling,
  expect,
  gate,
  needs,
  never,
  steps,
  timesSeen,
  until,
} from "../harness.ts";
import { Terminal } from "../rig/terminal.ts";

const test = base.extend({
  terminal: async ({ world, skip }, use) => {
    needs(skip, "tmux", "-V");
    const terminal = await Terminal.open(world, 60, 40);
    await use(terminal);
    terminal.tmux("kill-server");
  },
});

/** A command that lasts until the test writes this file, beside the project and its overlay. */
const waitFor = (file) => bash(`until test -e ../${file}; do sleep 0.1; done`);

test("start in the background, chat, steer, press Esc while the result waits, and get it once", async ({
  world,
  terminal,
}) => {
  const answer = gate();
  world.child = ({ last, messages }) =>
    messages.length === 1 ? waitFor("go") : answer.then(() => `FOUND after "${last.text}"`);
  world.parent = ({ last }) => {
    if (last.text === "start")
      return {
        calls: [{ name: "subagent", args: { agent: "scout", task: "look", background: true } }],
      };
    if (last.text === "thanks") return "You are welcome";
    return last.text === "ramble" ? { text: "Rambling on", holdText: never } : `heard ${last.role}`;
  };
  terminal.enter("start");
  await terminal.shows(/● scout-1 bash until test -e \.\.\/go.*\$0\.02/);
  terminal.enter("how are you");
  await terminal.shows(/heard user/);

  terminal.enter("/subagents send scout-1 look left");
  await terminal.shows(/Waiting for scout-1 to take the message/);
  world.write("../go", "");
  await terminal.shows(/scout-1 took the message/);

  terminal.enter("ramble");
  await terminal.shows(/Rambling on/);
  answer.open();
  await until(() => !terminal.screen().includes("to watch, steer or stop"));
  const requests = world.parentRequests.length;
  terminal.press("Escape");
  await terminal.shows(/1 subagent result kept for your next prompt/);

  terminal.enter("any news");
  await terminal.shows(/✓ scout-1 completed.*FOUND after "look left".*heard user/s);
  terminal.enter("thanks");
  await terminal.shows(/thanks.*You are welcome/s);
  expect(world.parentRequests).toHaveLength(requests + 2);
  expect(timesSeen(world, "FOUND")).toBe(1);
  await until(() => !terminal.screen().includes("kept for your next prompt"));
});

test("the shortcut detaches a call, and watch steers and stops it by key", async ({
  world,
  terminal,
}) => {
  world.child = steps(waitFor("go"), waitFor("never"));
  terminal.enter(calling(["subagent", { agent: "worker", task: "dig" }]));
  await terminal.shows(
    /● worker-1 dig\s+bash until test.*tokens.*ctrl\+alt\+b moves this to the background/s,
  );
  terminal.press("C-M-b");
  await terminal.shows(/worker-1 dig +in the background.*\n ok/s);

  terminal.enter("/subagents watch");
  await terminal.shows(/│ > dig.*s steer · x stop · ↑↓ scroll · ctrl\+o expand · esc close/s);
  terminal.press("s");
  await terminal.shows(/enter send/);
  terminal.enter("dig deeper");
  await terminal.shows(/Sent\. Waiting/);
  world.write("../go", "");
  await terminal.shows(/│ > dig deeper.*\$ until test -e \.\.\/never.*took the message/s);
  terminal.press("x");
  await terminal.shows(/│ ■ worker-1 killed.*s continue/s);
  terminal.press("Escape");
  await terminal.shows(/back from the background\s+■ worker-1 killed.*Killed by the user/s);
  expect(world.childRequests).toHaveLength(2);
});

test("a pane follows a run, and a child's escapes are live nowhere", async ({
  world,
  terminal,
}) => {
  const escapes = "\x1b]2;TAKEN\x07\x1b[2J\x1b[48;5;201m";
  world.child = steps(
    { text: `${escapes}thinking aloud`, ...waitFor("go") },
    `${escapes}**plain** answer`,
  );
  const isUntouched = (target) => {
    expect(terminal.screen("-e", "-t", target)).not.toContain("48;5;201");
    expect(terminal.tmux("list-panes", "-F", "#{pane_title}")).not.toContain("TAKEN");
  };
  terminal.enter("/subagents run worker look");
  await terminal.shows(/● worker-1 bash/);
  terminal.enter("/subagents watch worker-1 pane");
  await until(() => terminal.tmux("list-panes").includes("%1"));
  await until(() => /thinking aloud\n→ bash until/.test(terminal.screen("-t", "%1")));
  world.write("../go", "");
  await until(() => /plain\*\* answer\n\[worker-1\] completed/.test(terminal.screen("-t", "%1")));
  isUntouched("%1");
  terminal.tmux("kill-pane", "-t", "%1");

  await terminal.shows(/✓ worker-1 completed.*plain answer/s);
  isUntouched("%0");
  terminal.press("C-o");
  await terminal.shows(/→ bash until.*plain answer/s);
  terminal.enter("/subagents log worker-1");
  await terminal.shows(/thinking aloud/);
  isUntouched("%0");
  terminal.tmux("resize-window", "-x", "240");
  terminal.enter("/tree");
  await terminal.shows(/subagent-result.*plain/);
  isUntouched("%0");
});

test("a card sums changes up, and the diff shows every line, with escapes spelt out", async ({
  world,
  terminal,
}) => {
  repository(world);
  const wide = Array.from({ length: 60 }, (_, row) => `row${row} ${"日本語".repeat(12)}\n`);
  world.write("../new", `\x1b]2;TAKEN\x07\x1b[48;5;201mhidden\r\n${wide.join("")}`);
  tasksAreCommands(world);
  terminal.enter(calling(["subagent", isolated(`mkdir 'a b'; cp ${world.root}/new 'a b/名'`)]));
  await terminal.shows(/\+61 -0 in 1 file · applied.*\n ok/s);

  terminal.enter("/subagents diff worker-1");
  const first = await terminal.shows(/│ a b\/名 .*\+␛\]2;TAKEN␇␛\[48;5;201mhidden␍ .*line 1 of/s);
  expect(terminal.screen("-e")).not.toContain("\x1b[48;5;201m");
  expect(terminal.tmux("list-panes", "-F", "#{pane_title}")).not.toContain("TAKEN");

  const rowsIn = (screen) => [...screen.matchAll(/\+row(\d+)/g)].map(([, row]) => Number(row));
  terminal.press("PageDown");
  const second = await terminal.shows(/line \d\d of/);
  expect(rowsIn(second)[0]).toBeLessThanOrEqual(rowsIn(first).at(-1) + 1);
  terminal.press("End");
  await terminal.shows(/\+row59/);
  terminal.press("Escape");
  await until(() => !terminal.screen().includes("esc close"));
});

test("the diff goes from file to file, and applies the marked files or the whole", async ({
  world,
  terminal,
}) => {
  repository(world);
  tasksAreCommands(world);
  const changes = `seq 100 > long; mv a.txt moved.txt; echo one > 'odd "name'; echo two > z`;
  terminal.enter(calling(["subagent", isolated(changes, { apply: false })]));
  await terminal.shows(/in 5 files · kept.*\n ok/s);
  const present = () =>
    ["a.txt", "long", "moved.txt", 'odd "name', "z"].filter((name) => read(world, name));

  terminal.enter("/subagents diff worker-1");
  await terminal.shows(/long ←.*file 1 of 4.*a apply all · esc close/s);
  terminal.press("n", "m", "n", "m", "n", "m", "m", "p");
  await terminal.shows(
    /moved.txt \[marked\].*odd "name ← \[marked\].*file 3 of 4.*apply 2 marked/s,
  );
  terminal.press("a");
  await terminal.shows(/odd "name ← \[applied\].*The rest: 2 files/s);
  expect(present()).toEqual(["moved.txt", 'odd "name']);

  world.write("z", "mine");
  terminal.press("a");
  await terminal.shows(/were not applied/);
  rmSync(join(world.project, "z"));
  terminal.press("a");
  await terminal.shows(/│ z.* \[applied\]/);
  expect(present()).toEqual(["long", "moved.txt", 'odd "name', "z"]);
});

test("subcommands, roles and ids complete", async ({ terminal }) => {
  terminal.type("/subagents ru");
  await terminal.shows(/run +<role> <task>/);
  terminal.press("Tab");
  terminal.type(" pl");
  await terminal.shows(/planner +Turns a goal/);
  terminal.press("Tab");
  terminal.enter(" think");
  await terminal.shows(/✓ planner-1 completed.*\n ok/s);
  terminal.type("/subagents info p");
  expect(await terminal.shows(/→ planner-1/)).toMatch(/planner-1 +completed: think/);
});
