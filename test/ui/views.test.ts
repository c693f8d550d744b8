// The watch view and the list of runs, in pi's real terminal interface.
import { isolated, read, repository } from "../changes-kit.ts";
import {
  test as base,
  bash,
  calling,
  expect,
  needs,
  never,
  steps,
  tasks,
  tool,
  until,
} from "../harness.ts";
import { Terminal } from "../rig/terminal.ts";

const test = base.extend({
  open: async ({ world, skip }, use) => {
    needs(skip, "tmux", "-V");
    let terminal;
    await use(async (options) => {
      terminal = await Terminal.open(world, 100, 50, options);
      return terminal;
    });
    terminal?.tmux("kill-server");
  },
});

test("watch shows diffs, Markdown, and the end of a command's output while it runs", async ({
  world,
  open,
}) => {
  world.write("a.txt", "old 日本語\n");
  world.child = steps(
    {
      text: "A **bold** step",
      ...tool("edit", { path: "a.txt", edits: [{ oldText: "old", newText: "new" }] }),
    },
    tool("read", { path: "file:///%1B[48;5;201mx" }),
    bash("seq 1000 1200; printf '\\033[48;5;201mlast\\n'; sleep 600"),
  );
  const terminal = await open();
  terminal.enter("/subagents run worker go");
  await terminal.shows(/● worker-1/);
  terminal.enter("/subagents watch");

  await terminal.shows(
    /A bold step.*-1 old 日本語.*\+1 new 日本語.*│ +1199 +│\n│ +1200 +│\n│ +last /s,
  );
  expect(terminal.screen("-e")).not.toContain("\x1b[48;5;201");
});

test("watch shows the output of a check on another machine as it arrives", async ({
  world,
  open,
}) => {
  repository(world);
  world.settings({ checkOn: ["env", `TMPDIR=${world.root}`, "sh"] });
  world.child = steps(bash("touch new"));
  const terminal = await open();
  const verify = "printf '\\033[48;5;201m%s tests' $((40 + 2)); sleep 600";
  terminal.enter(calling(["subagent", isolated("go", { verify, background: true })]));
  await terminal.shows(/● worker-1/);
  terminal.enter("/subagents watch");

  await terminal.shows(/\$ verify printf.*│ 42 tests/s);
  expect(terminal.screen("-e")).not.toContain("\x1b[48;5;201");
});

test("one key lists the runs, questions first, to answer, diff and undo", async ({
  world,
  open,
}) => {
  repository(world);
  world.child = (request) => {
    const task = request.messages[0].text;
    if (task.endsWith("ask"))
      return steps(tool("ask_parent", { question: "Left or right?" }), "Went on.")(request);
    return task.endsWith("write") ? steps(bash("echo made > b.txt"))(request) : { holdText: never };
  };
  const terminal = await open();
  const listed = [...tasks("planner", "ask", "hang"), isolated("write")];
  terminal.enter(calling(["subagent", { tasks: listed, background: true }]));
  await until(() => read(world, "b.txt"));
  terminal.press("C-M-r");
  await terminal.shows(
    /→ \? planner-1 +needs input +Left or right\?.*● planner-2.*✓ worker-1 .*\+1 -0 applied/s,
  );

  terminal.press("End", "d");
  await terminal.shows(/\+made/);
  terminal.press("Escape");
  await terminal.shows(/→ ✓ worker-1.*u undo/s);
  terminal.press("u");
  await terminal.shows(/\+1 -0 undone.*a apply/s);
  expect(read(world, "b.txt")).toBeUndefined();

  terminal.press("Home", "s");
  await terminal.shows(/enter send/);
  terminal.enter("left");
  await terminal.shows(/│ . ✓ planner-1/);
});

test("info stays on screen under a log, and quitting names the runs that it stops", async ({
  world,
  open,
}) => {
  world.child = () => ({ text: "Working on it", holdText: never });
  const terminal = await open();
  terminal.enter("/subagents run planner go");
  await terminal.shows(/● planner-1 writing/);
  terminal.enter("/subagents info planner-1");
  await terminal.shows(/Folder:/);
  terminal.enter("/subagents log planner-1");
  await terminal.shows(/Folder:.*Working on it/s);

  terminal.tmux("set-option", "remain-on-exit", "on");
  terminal.enter("/quit");
  await until(() => terminal.screen("-S", "-20").includes("Stopped 1 subagent run: planner-1."));
});

test("a nested run stands indented below its parent, and can be watched but not stopped", async ({
  world,
  open,
}) => {
  world.settings({ maxDepth: 2 });
  world.child = (request) =>
    request.messages[0].text === "leaf"
      ? steps(bash("echo from the $((1 + 1))nd level"), { holdText: never })(request)
      : tool("subagent", { agent: "scout", task: "leaf" });
  const terminal = await open();
  terminal.enter("/subagents run worker top");
  await terminal.shows(/● worker-1/);
  terminal.press("C-M-r");
  await terminal.shows(/│ → ● worker-1.*\n│ {5}● scout-1/);

  terminal.press("Down", "x", "Enter");
  await terminal.shows(/│ ● scout-1 running.*from the 2nd level.*… (thinking|writing)/s);
  terminal.press("x", "Escape");
  await terminal.shows(/│ {3}● worker-1.*\n│ → {3}● scout-1.*only worker-1 controls it/s);
  terminal.press("Up", "x");
  await terminal.shows(/■ worker-1 Killed by the user/);

  terminal.press("Escape");
  await until(() => !terminal.screen().includes("│"));
  terminal.enter("/subagents watch scout-1");
  await terminal.shows(/│ . scout-1 .*from the 2nd level/s);
});

test("a fan-out from codemode is one line with a bar", async ({ world, open }) => {
  world.child = ({ last }) => (last.text === "look at 9" ? { holdText: never } : "done");
  const terminal = await open({ args: ["--tools", "+codemode"] });
  const code = `await Promise.all([..."0123456789"].map((n) => tools.subagent({ agent: "planner", task: "look at " + n })))`;
  terminal.enter(calling(["codemode", { code }]));
  expect(await terminal.shows(/█+░+ 9\/10 · 9 completed, 1 running/)).not.toMatch(/[●✓] planner-/);
});

test("a job is one line, which opens to its tasks, and can be resumed and stopped", async ({
  world,
  open,
}) => {
  world.child = ({ last }) => {
    const item = Number(/\d+/.exec(last.text)?.[0] ?? 0);
    if (item > 5 || item === 0) return { holdText: never };
    return item > 1 ? { status: 400, text: "too long" } : "done";
  };
  const terminal = await open();
  terminal.enter(
    `/subagents run planner --label port --each-from "seq 40" --pilot 5 look at {item}`,
  );
  await terminal.shows(
    /‖ job-1 port █+░+ 5\/40 · paused, .*4 failed +\$.*\n +4 × .*too long.*resume job-1/s,
  );

  terminal.press("C-M-r");
  expect(await terminal.shows(/→ ‖ job-1 port .* of ~\$.* left/)).not.toContain("planner-");
  terminal.press("Enter");
  await terminal.shows(/→ ▸ 4 × .*too long.*▸ 35 waiting for resume.*▾ 1 completed.*✓ planner-1/s);
  terminal.press("Down", "Enter");
  await terminal.shows(/○ planner-6 6 waits for resume/);
  terminal.press("Escape");
  await terminal.shows(/r resume/);
  terminal.press("r", "Enter");
  await terminal.shows(/→ ● job-1 port/);

  terminal.press("Escape");
  const widget = await terminal.shows(/● job-1 port █*░+ 1\/40.* left\n +ctrl\+alt\+r/);
  expect(widget).not.toContain("● planner-");
  terminal.press("C-M-r");
  await terminal.shows(/x stop/);
  terminal.press("x");
  await terminal.shows(/→ ◐ job-1 port █+ 40\/40/);
});

test("the card of a killed run shows its latest text", async ({ world, open }) => {
  const text = Array.from({ length: 30 }, (_, index) => `Step ${index + 1}.`).join("\n");
  world.child = () => ({ text, holdText: never });
  const terminal = await open();
  terminal.enter(calling(["subagent", { agent: "planner", task: "go" }]));
  await terminal.shows(/writing/);
  terminal.press("Escape");
  expect(await terminal.shows(/■ planner-1 killed.*Step 30\./s)).not.toContain("Step 1.");
});
