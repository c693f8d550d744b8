// npm run demo: a cheap worker, a reviewer and a stronger model. Only a checked, approved change lands.
import { execFileSync } from "node:child_process";
import { describeCall } from "../extensions/subagent/text/calls.ts";
import type { ModelRequest } from "../test/rig/model.ts";
import { World } from "../test/rig/world.ts";
import { actorIn, CALL, PROMPT, replyTo, setStage } from "./discount.ts";

const show = (who: string, what: string): void => console.log(`  ${who.padEnd(9)} ${what}`);

/** What pi-delegate has just told a worker, in one line. */
function newsIn({ last: { role, text }, messages }: ModelRequest): string | undefined {
  if (role !== "user") return undefined;
  if (messages.length > 1) return `is sent back: ${text.split("\n", 2).join(" ")}`;
  if (!text.includes("<edits_so_far>")) return undefined;
  return "takes over, with the task, the edits so far and the reviewer's findings";
}

const world = await World.create();
world.parent = ({ toolResults: [results] }) => {
  if (results) return results;
  const options = Object.entries(CALL).map(([name, value]) => `${name}: ${value}`);
  show("pi", `→ subagent\n${options.map((option) => " ".repeat(16) + option).join("\n")}`);
  return { calls: [{ name: "subagent", args: CALL }] };
};
world.child = (request) => {
  const actor = actorIn(request);
  const news = actor === "reviewer" ? "gets the task and the diff" : newsIn(request);
  if (news) show(actor, `← ${news}`);

  const reply = replyTo(request);
  const call = typeof reply === "string" ? undefined : reply.calls?.[0];
  show(actor, call ? `→ ${describeCall(call.name, call.args)}` : `says: ${reply}`);
  return reply;
};

console.log(`pi, the children, git and the tests are real. Small scripted models stand in for yours, so no key
is needed. Their tokens and prices are made up.

$ pi -e . -p "${PROMPT}"
`);
try {
  setStage(world);
  const { stdout, stderr, failed } = await world.run({ args: ["-p", PROMPT] });
  const diff = execFileSync("git", ["diff", "--unified=1"], {
    cwd: world.project,
    env: world.env(),
  });
  console.log(`\n${stdout}${stderr}\n\n$ git diff\n${diff}`);
  process.exitCode = failed || !stdout.startsWith("[worker-1] completed") ? 1 : 0;
} finally {
  world.destroy();
}
