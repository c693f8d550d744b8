// The dialogs that gates open for children, in pi's real terminal interface.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test as base, bash, expect, gate, needs, steps, tool, until } from "../harness.ts";
import { answerDialog } from "../rig/answer-dialog.ts";
import { Terminal } from "../rig/terminal.ts";

const CONFIRM = '(ui, command) => ui.confirm("Run it?", command)';
/** As with real guards, one letter answers it, and it takes no abort signal. */
const CUSTOM = `(ui, command) => ui.custom((_tui, _theme, _keys, done) => ({
  render: () => ["Run it?", command],
  invalidate() {},
  handleInput: (key) => "yn".includes(key) && done(key === "y"),
}))`;
const KINDS = [
  { kind: "confirm", columns: 100, ask: CONFIRM, yes: ["Enter"], no: ["Down", "Enter"] },
  { kind: "custom", columns: 60, ask: CUSTOM, yes: ["y"], no: ["n"] },
];

const gateThat = (ask) => `const ask = ${ask};
pi.on("tool_call", async ({ toolName, input }, ctx) =>
  toolName !== "bash" || (await ask(ctx.ui, input.command)) ? undefined : { block: true, reason: "no" });`;

const made = (world, name) => existsSync(join(world.project, name));
/** The run's name stands right above its dialog. */
const dialogOf = (id, file) =>
  new RegExp(`${id} asks:[\\s─]*(\\[${id}\\] )?Run it\\?\\s+touch ${file}`);

async function clockTicks(terminal, times) {
  const seconds = () => Number(/ (\d+)(\.\d)?s · /.exec(terminal.screen())?.[1]);
  const from = seconds();
  await until(() => seconds() >= from + times);
}

const test = base.extend({
  /** Opens pi with an extension. `start` begins a run that touches a file once it is let go. */
  open: async ({ world, skip }, use) => {
    needs(skip, "tmux", "-V");
    const goSignals = new Map();
    world.child = async (request) => {
      const file = request.messages[0].text;
      await goSignals.get(file);
      return steps(bash(`touch ${file}`))(request);
    };

    await use(async (extension, columns = 60) => {
      const args = ["-e", world.extension("gate", extension)];
      const terminal = await Terminal.open(world, columns, 30, { args });
      const start = async (file) => {
        goSignals.set(file, gate());
        terminal.enter(`/subagents run worker ${file}`);
        await terminal.shows(new RegExp(`● worker-${goSignals.size} thinking`));
        return goSignals.get(file).open;
      };
      return { terminal, start };
    });
  },
});

test.for(KINDS)(
  "$kind: two runs ask while you type, and get their turns once you have done",
  async ({ columns, ask, yes, no }, { world, open }) => {
    const { terminal, start } = await open(gateThat(ask), columns);
    const [askFirst, askSecond] = [await start("a"), await start("b")];
    terminal.type("any");
    askFirst();
    await terminal.shows(/worker-1 needs your answer/);
    askSecond();
    await terminal.shows(/\? worker-2 waits for the user/);
    terminal.type(" news yet");
    expect(await terminal.shows(/any news yet/)).not.toContain("Run it?");

    terminal.press("Enter");
    await terminal.shows(/Run it\?/);
    // The widget is drawn again for its clock, and must not come between the name and the dialog.
    await clockTicks(terminal, 1);
    await answerDialog(terminal, dialogOf("worker-1", "a"), ...no);
    await answerDialog(terminal, dialogOf("worker-2", "b"), ...yes);
    await terminal.shows(/worker-2 completed/);
    expect([made(world, "a"), made(world, "b")]).toEqual([false, true]);
    expect(world.parentRequests[0].last.text).toBe("any news yet");
  },
);

test.for([
  ["letters", ["y", "e", "x", "\x7f", "s", "\r"], "yes"],
  ["Enter and a paste", ["\r", "\x1b[200~pasted\x1b[201~"], "pasted"],
])(
  "%s that come as the dialog opens do not answer it",
  async ([, keys, draft], { world, open }) => {
    // No process outside could hit that moment.
    const typing = `${JSON.stringify(keys)}.forEach((key) => process.stdin.emit("data", key))`;
    const ask = `(ui, command) => ui.custom((_tui, _theme, _keys, done) => {
    setImmediate(() => ${typing});
    return { render: () => ["Run it?", command], invalidate() {}, handleInput: (key) => done(key !== "\\x1b") };
  })`;
    const { terminal, start } = await open(gateThat(ask));
    (await start("a"))();
    await terminal.shows(dialogOf("worker-1", "a"));

    // A key counts only after a pause, which a second on the widget's clock is.
    await clockTicks(terminal, 2);
    terminal.press("Escape");
    expect(await terminal.shows(/worker-1 completed/)).toContain(`─\n${draft}\n`);
    expect(made(world, "a")).toBe(false);
  },
);

test.for(KINDS)(
  "$kind: the dialog of a killed run goes, and the next one comes",
  async ({ columns, ask, yes }, { world, open }) => {
    const kill = gate();
    world.parent = ({ last }) =>
      last.text === "stop it"
        ? kill.then(() => tool("subagents", { action: "kill", target: "worker-1" }))
        : "ok";
    const { terminal, start } = await open(gateThat(ask), columns);
    const [askFirst, askSecond] = [await start("a"), await start("b")];
    terminal.enter("stop it");
    askFirst();
    await terminal.shows(dialogOf("worker-1", "a"));
    askSecond();
    kill.open();

    await answerDialog(terminal, dialogOf("worker-2", "b"), ...yes);
    expect(await terminal.shows(/worker-2 completed/)).not.toMatch(/Run it\?|asks:/);
    expect([made(world, "a"), made(world, "b")]).toEqual([false, true]);
  },
);

test.for([
  ["/subagents watch worker-1", /esc close/],
  ["/settings", /Auto-compact/],
])("a dialog waits until %s is closed, and says so", async ([command, view], { world, open }) => {
  const { terminal, start } = await open(gateThat(CUSTOM));
  await start("a");
  const ask = await start("b");
  terminal.enter(command);
  await terminal.shows(view);
  ask();
  const screen = await terminal.shows(/worker-2 needs your answer\. Close this/);
  expect(screen).toMatch(view);

  terminal.press("Escape");
  await answerDialog(terminal, dialogOf("worker-2", "b"), "y");
  await until(() => made(world, "b"));
});

test("an overlay that takes no keys holds no dialog up", async ({ world, open }) => {
  const sidebar = `pi.on("session_start", (_event, ctx) => {
    const view = { render: () => ["sidebar"], invalidate() {} };
    const overlayOptions = { nonCapturing: true, anchor: "top-right", width: 8 };
    ctx.ui.custom(() => view, { overlay: true, overlayOptions });
  });`;
  const { terminal, start } = await open(sidebar + gateThat(CUSTOM));
  (await start("a"))();
  await answerDialog(terminal, dialogOf("worker-1", "a"), "y");
  await until(() => made(world, "a"));
});

test.for(KINDS)(
  "$kind: after a reload, an open or a waiting dialog comes again",
  async ({ columns, ask, yes }, { world, open }) => {
    const reloadsLater = `pi.registerCommand("later", { handler: async (_line, ctx) => {
      while (!fs.existsSync("now")) await new Promise((go) => setTimeout(go, 20));
      await ctx.reload();
    } });
    // pi shows its own box until the last extension is ready.
    pi.on("resources_discover", ({ reason }) => reason === "reload" ? new Promise((go) => setTimeout(go, 800)) : undefined);`;
    const { terminal, start } = await open(reloadsLater + gateThat(ask), columns);
    const [askFirst, askSecond] = [await start("a"), await start("b")];
    terminal.enter("/later");
    askFirst();
    await terminal.shows(dialogOf("worker-1", "a"));
    world.write("now", "");
    await terminal.shows(/Reloaded/);
    await answerDialog(terminal, dialogOf("worker-1", "a"), ...yes);
    await terminal.shows(/worker-1 completed.*\n ok/s);

    terminal.type("/reload ");
    askSecond();
    await terminal.shows(/worker-2 needs your answer/);
    terminal.press("Enter");
    await answerDialog(terminal, dialogOf("worker-2", "b"), ...yes);
    await terminal.shows(/worker-2 completed/);
    expect([made(world, "a"), made(world, "b")]).toEqual([true, true]);
  },
);

test.for([100, 60])(
  "at %i columns, a question shows on its card, and above the editor until it is answered",
  async (columns, { world, open }) => {
    const question = "Should the sessions be kept in the database that we have, or in a new one?";
    world.child = ({ messages, last }) =>
      messages.length === 1
        ? tool("ask_parent", { question, options: ["sqlite", "postgres"] })
        : `using ${last.text}`;
    const { terminal } = await open("", columns);
    terminal.enter("/subagents run worker go");
    const screen = await terminal.shows(/\n ok.*\/subagents send worker-1 <answer>/s);
    expect(screen).toMatch(
      /\? worker-1 +needs input .*or in a\s+new\s+one\?\s+- sqlite\s+- postgres/s,
    );
    expect(screen).toMatch(/\n ok.*\? worker-1 +needs input +Should the sessions/s);

    terminal.enter("/subagents send worker-1 sqlite");
    expect(await terminal.shows(/using sqlite/)).not.toContain("<answer>");
  },
);
