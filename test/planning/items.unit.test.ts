import { execFileSync } from "node:child_process";
import fc from "fast-check";
import ignore from "ignore";
import { expect, test } from "vitest";
import { failuresByCause } from "../../extensions/subagent/jobs/causes.ts";
import {
  itemInCommand,
  itemInFolder,
  itemInPattern,
} from "../../extensions/subagent/planning/items.ts";

const PIECES = [..."ab '\"\\$`;|&<>()[]{}*?!#~=\té", "$(echo x)", "$&", "{item}", "$HOME"];
const item = fc
  .array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 6 })
  .map((pieces) => pieces.join(""));

const COMMANDS = [
  "printf '%s\\n' {item}",
  `printf '%s\\n' "{item}"`,
  "printf '%s\\n' '{item}'",
  `printf '%s\\n' "$(printf %s "{item}")"`,
  `printf '%s\\n' "$(printf %s {item})"`,
  `: "it's" '"' \\' "\\"" "$(:)"; printf '%s\\n' "$unset{item}"`,
  "# it's {item}\n(printf '%s\\n' {item})",
  `item={item}; : \`:\`; printf '%s\\n' "\${item}"`,
];

test.for(["bash", "sh"])("%s gets an item back whole, however it is quoted", (shell) => {
  const texts = fc.sample(item, { seed: 1, numRuns: 60 });
  const script = texts.flatMap((text) => COMMANDS.map((command) => itemInCommand(command, text)));
  const output = execFileSync(shell, ["-c", script.join("\n")], { encoding: "utf8" });
  expect(output.split("\n").slice(0, -1)).toEqual(
    texts.flatMap((text) => COMMANDS.map(() => text)),
  );
});

test.for(["echo `cat {item}`", "cat <<END\n{item}\nEND", "echo $'{item}'"])(
  "where the quoting is unclear, only a plain item goes: %s",
  (command) => {
    expect(itemInCommand(command, "src/a.js")).toBe(command.replace("{item}", "src/a.js"));
    expect(() => itemInCommand(command, "a b")).toThrow("cannot be quoted safely");
  },
);

test("an item is literal in a pattern, and stays inside the folder before it", () => {
  const matches = (text, path) => ignore().add(itemInPattern("src/{item}", text)).ignores(path);
  expect([matches("[id].ts", "src/[id].ts"), matches("[id].ts", "src/i.ts")]).toEqual([
    true,
    false,
  ]);
  expect([matches("*.ts", "src/a.ts"), matches("./a b.ts", "src/a b.ts")]).toEqual([false, true]);
  expect(itemInFolder("{item}", "../sibling")).toBe("../sibling");
  expect(() => itemInFolder("packages/{item}", "../..")).toThrow("leads out of packages/");
});

test("failures of one kind are grouped, whatever their item and their numbers", () => {
  const failed = (label, error) => ({ label, error, status: "failed" });
  const causes = failuresByCause([
    failed("x", "The model request failed: 401 no key"),
    failed("a", "The check failed: run a\noutput"),
    failed("b (c).js", "The check failed: run b (c).js\nother output"),
    failed("y", "The model request failed: 400 no key"),
    failed("z", "Stopped at $0.12."),
    failed("w", "Stopped at $0.3."),
    { status: "completed" },
    { status: "queued" },
  ]);
  expect(causes.map(({ results }) => results.length)).toEqual([2, 2, 1, 1]);
  expect(causes[0].cause).toBe("The check failed: run {item}");
});
