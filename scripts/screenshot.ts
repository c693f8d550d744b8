// npm run screenshot: makes the README's picture from pi's real terminal interface. The models are scripted.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Reply } from "../test/rig/model.ts";
import { Terminal } from "../test/rig/terminal.ts";
import { never } from "../test/rig/until.ts";
import { ROOT, World } from "../test/rig/world.ts";
import { CALL, PROMPT, replyTo, setStage } from "./discount.ts";
import { terminalSvg } from "./terminal-svg.ts";

const [COLUMNS, ROWS] = [88, 34];
const SEARCH = "Find the callers that relied on the old discount.";
const delegation = (args: object): Reply => ({ calls: [{ name: "subagent", args }] });

const PARENT = [
  delegation(CALL),
  delegation({ agent: "scout", task: SEARCH, background: true }),
  "The fix passed the tests and its review, and is in your tree. A scout is reading the callers.",
];

const world = await World.create();
world.project = join(world.home, "shop");
setStage(world);
world.parent = ({ toolResults }) => PARENT[toolResults.length] ?? "";
world.child = (request) =>
  request.last.text === SEARCH ? { text: "Searching", holdText: never } : replyTo(request);

try {
  const terminal = await Terminal.open(world, COLUMNS, ROWS);
  terminal.enter(PROMPT);
  await terminal.shows(/Approved by/);
  await terminal.shows(/in your tree.*scout-1 writing/s);
  console.log(terminal.screen());
  writeFileSync(join(ROOT, "docs/tui.svg"), terminalSvg(terminal.screen("-e", "-N"), COLUMNS));
} finally {
  world.destroy();
}
