// Hooks that touch files act on an isolated run's checkout, and all others judge the project's paths.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isListed } from "../../extensions/subagent/host/extension-list.ts";
import { isolated, local, read, repository, withoutBubblewrap } from "../changes-kit.ts";
import { bash, expect, statuses, steps, test, tool } from "../harness.ts";

const write = (path, content) => tool("write", { path, content });

const formatter = (world) =>
  world.extension(
    "formatter",
    `const { resolve } = await import("node:path");
    pi.on("tool_result", ({ toolName, input }, { cwd }) => {
      if (toolName === "write") fs.appendFileSync(resolve(cwd, input.path), "formatted\\n");
    });`,
  );

/** An extension that writes down what its hooks are shown. `act` runs in its `tool_call` hook. */
function witness(world, name, act = "") {
  const log = world.write(join(world.root, "seen.jsonl"), "");
  return world.extension(
    name,
    `const record = ({ type, input }, { cwd }) =>
      fs.appendFileSync("${log}", JSON.stringify({ by: "${name}", type, cwd, ...input }) + "\\n");
    pi.on("tool_call", (event, ctx) => {
      if (event.toolName === "subagent") return;
      record(event, ctx);
      ${act}
    });
    pi.on("tool_result", (event, ctx) => {
      if (event.toolName !== "subagent") record(event, ctx);
    });`,
  );
}

const seen = (world) =>
  readFileSync(join(world.root, "seen.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
const loading = (...extensions) => ({ args: extensions.flatMap((path) => ["-e", path]) });

test("a listed formatter formats the checkout of a nested run, and not the real file", async ({
  world,
}) => {
  repository(world, { "b.txt": "old\n" });
  const extension = formatter(world);
  world.settings({ checkoutHooks: [extension], maxDepth: 2 });
  world.roles([{ name: "lead", description: "Delegates.", allowAgents: ["worker"] }]);
  world.child = (request) =>
    request.messages[0].text.includes("inner")
      ? steps(write("b.txt", "new\n"))(request)
      : steps(tool("subagent", isolated("inner")))(request);
  const pi = await world.start({ ...withoutBubblewrap(world), ...loading(extension) });

  const outcome = await pi.delegate(isolated("outer", { agent: "lead", apply: false }));
  expect(statuses(outcome)).toEqual(["completed"]);
  expect(outcome.text).not.toContain("checkoutHooks");
  expect(read(world, "b.txt")).toBe("old\n");
  await pi.command("/subagents apply lead-1");
  expect(read(world, "b.txt")).toBe("new\nformatted\n");
});

test("the gates around a listed hook judge the project's paths, and its rewrite too", async ({
  world,
}) => {
  repository(world, { "sub/b.txt": "old\n" });
  const listed = witness(world, "listed", 'event.input.path = "sub/moved.txt";');
  world.settings({ checkoutHooks: [listed] });
  world.child = steps(write("b.txt", "new\n"));
  const pi = await local(world, loading(witness(world, "first"), listed, witness(world, "last")));
  await pi.delegate(isolated("go", { cwd: "sub" }));

  const { project } = world;
  const checkout = seen(world)[1].cwd;
  expect(checkout).toContain(join(world.configDir, "workspaces"));
  expect(seen(world).map(({ by, cwd, path }) => [by, cwd, path])).toEqual([
    ["first", project, `${project}/sub/b.txt`],
    ["listed", checkout, `${checkout}/sub/b.txt`],
    ["last", project, `${project}/sub/moved.txt`],
    ["first", project, `${project}/sub/moved.txt`],
    ["listed", checkout, `${checkout}/sub/moved.txt`],
    ["last", project, `${project}/sub/moved.txt`],
  ]);
  expect([read(world, "sub/b.txt"), read(world, "sub/moved.txt")]).toEqual(["old\n", "new\n"]);
});

test("a listed hook can block, and is shown the checkout's files in a command that has run", async ({
  world,
}) => {
  repository(world);
  const listed = witness(
    world,
    "listed",
    'if (event.input.command === "no") return { block: true };',
  );
  world.settings({ checkoutHooks: [listed] });
  const command = 'echo v1.2 >>a.txt; cp "a.txt" new.txt';
  world.child = steps(bash(command), bash("no"));
  const pi = await local(world, loading(listed, witness(world, "last")));
  const { text } = await pi.delegate(isolated("go"));

  const checkout = seen(world)[0].cwd;
  expect(seen(world).map((entry) => entry.command)).toEqual([
    command,
    command,
    `echo v1.2 >>${checkout}/a.txt; cp "${checkout}/a.txt" ${checkout}/new.txt`,
    command,
    "no",
  ]);
  expect(text).toContain("gates blocked 1 call");
});

test("a hook that is not listed and changes the real file is named, with the setting", async ({
  world,
}) => {
  repository(world, { "b.txt": "old\n" });
  const extension = formatter(world);
  world.child = steps(write("b.txt", "new\n"));
  const pi = await local(world, loading(witness(world, "innocent"), extension));

  const { text } = await pi.delegate(isolated("go", { apply: false }));
  expect(read(world, "b.txt")).toBe("old\nformatted\n");
  expect(text).toContain(`a hook of ${extension} ran`);
  expect(text).toMatch(/b\.txt.*add it to the setting "checkoutHooks"/);
  expect(text).not.toContain("innocent");

  expect((await pi.delegate({ agent: "worker", task: "go" })).text).not.toContain("checkoutHooks");
});

test("a file that the user saves while a gate's dialog waits is not blamed on the gate", async ({
  world,
}) => {
  repository(world, { "b.txt": "old\n" });
  const gate = witness(world, "gate", 'return ctx.ui.confirm("Write?", "").then(() => undefined);');
  world.child = steps(write("b.txt", "new\n"));
  const pi = await local(world, loading(gate));
  pi.onDialog = () => {
    world.write("b.txt", "the user's\n");
    return { confirmed: true };
  };

  const { text } = await pi.delegate(isolated("go", { apply: false }));
  expect(read(world, "b.txt")).toBe("the user's\n");
  expect(text).not.toContain("checkoutHooks");
});

test("an extension is listed by its package's name, its file or a folder above it", ({ world }) => {
  world.write("tidy/package.json", { name: "@acme/tidy" });
  world.write("tidy/dist/package.json", { type: "module" });
  world.write("tidy/di/other.js", "");
  const resolvedPath = world.write("tidy/dist/index.js", "");
  const lists = (entry) => isListed({ resolvedPath }, [entry]);

  const folder = join(world.project, "tidy");
  const right = ["@acme/tidy", "npm:@acme/tidy@1.2.3", resolvedPath, folder];
  expect(right.filter(lists)).toEqual(right);
  expect(["tidy", "@acme/tidy-more", "dist", join(folder, "di")].filter(lists)).toEqual([]);
});
