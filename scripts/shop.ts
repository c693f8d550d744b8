// A tiny project with tests, and a scripted worker for it. The recipes' tests use them.
import { execFileSync } from "node:child_process";
import type { ModelRequest, Reply } from "../test/rig/model.ts";
import type { World } from "../test/rig/world.ts";

const FILES = {
  "package.json": '{ "type": "module" }\n',
  "cart.js": "export function total(price, amount) {\n  return price * amount;\n}\n",
  "tax.js": "export function withTax(price, rate) {\n  return price * (1 + rate);\n}\n",
  "shop.test.js": `import assert from "node:assert";
import { test } from "node:test";
import { total } from "./cart.js";
import { withTax } from "./tax.js";

test("three at two", () => assert.equal(total(2, 3), 6));
test("books are free of tax", () => assert.equal(withTax(10, 0), 10));
`,
};

export function openShop(world: World, files: Record<string, string> = FILES): void {
  for (const [name, content] of Object.entries(files)) world.write(name, content);
  const author = ["-c", "user.name=demo", "-c", "user.email=demo@example.invalid"];
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Open the shop"],
  ]) {
    execFileSync("git", [...author, ...args], { cwd: world.project, env: world.env() });
  }
}

export function edit(path: string, oldText: string, newText: string): Reply {
  return { calls: [{ name: "edit", args: { path, edits: [{ oldText, newText }] } }] };
}

const guard = (condition: string, name: string): string =>
  `  if (${condition}) throw new RangeError("bad ${name}");\n  return`;

/** Adds an input check. Its first one for tax.js is too strict, and it mends that when a test says so. */
export function shopWorker({ messages, last }: ModelRequest): Reply | string {
  const isTax = messages[0]?.text.includes("tax.js");
  if (last.role === "tool")
    return isTax ? "Done: withTax refuses a bad rate." : "Done: total refuses a bad amount.";
  if (last.text.includes("books are free of tax")) return edit("tax.js", "rate <= 0", "rate < 0");
  return isTax
    ? edit("tax.js", "  return", guard("rate <= 0", "rate"))
    : edit("cart.js", "  return", guard("amount < 1", "amount"));
}
