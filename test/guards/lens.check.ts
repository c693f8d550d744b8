// pi-lens: checks each edit against the file, applies part of one itself, and formats at the end of a turn.
import { join } from "node:path";
import { isolated, read, repository, withoutBubblewrap } from "../changes-kit.ts";
import { bash, expect, git, statuses, steps, test, tool } from "../harness.ts";
import { thirdParty } from "../rig/third-party.ts";
import { ROOT } from "../rig/world.ts";

const SOURCE = "export const first   =   1;\nexport const second = 2;\n";
const MODES = ["with bubblewrap", "without bubblewrap"];

const readSource = tool("read", { path: "a.js" });
const edit = (...pairs) =>
  tool("edit", { path: "a.js", edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) });
/** pi-lens applies the half that matches to the file, and blocks the call. */
const halfValidEdit = edit(["second = 2", "second = 3"], ["no such text", "x"]);
const editThroughBash = bash("echo '// more' >> a.js");

/** The project's formatter is this repository's Biome, so pi-lens need not download one. */
function start(world, mode) {
  const biome = `#!/bin/sh\nexec '${join(ROOT, "node_modules/.bin/biome")}' "$@"\n`;
  world.write("node_modules/.bin/biome", biome, 0o755);
  repository(world, {
    "a.js": SOURCE,
    "biome.json": "{}\n",
    "package.json": { name: "sample", devDependencies: { "@biomejs/biome": "*" } },
    ".gitignore": "node_modules\n",
  });
  const options = mode === "without bubblewrap" ? withoutBubblewrap(world) : {};
  // pi-lens tries to install more tools, and npm would retry each for a minute.
  const env = { ...options.env, npm_config_offline: "true" };
  return world.start({ env, args: ["-e", thirdParty("pi-lens"), "--no-lsp"] });
}

test.for(MODES)(
  "%s, a child edits one line twice, and both edits land",
  async (mode, { world }) => {
    world.child = steps(
      readSource,
      edit(["second = 2", "second = 3"]),
      edit(["second = 3", "second = 4"]),
    );
    const outcome = await (await start(world, mode)).delegate(isolated("go"));

    expect(statuses(outcome)).toEqual(["completed"]);
    expect(outcome.text).not.toContain("blocked");
    expect(read(world, "a.js")).toContain("second = 4");
  },
);

test.for(MODES)("%s, kept changes leave the real file as it is", async (mode, { world }) => {
  world.child = steps(
    readSource,
    halfValidEdit,
    edit(["const second", "let second"]),
    editThroughBash,
  );
  const pi = await start(world, mode);
  const { text, results } = await pi.delegate(isolated("go", { apply: false }));

  expect(results).toMatchObject([{ status: "completed", changes: { state: "kept", files: 1 } }]);
  expect(text).not.toContain("checkoutHooks");
  expect(read(world, "a.js")).toBe(SOURCE);
  expect(git(world.project, "status", "--short")).toBe("");
});

test.for(MODES)(
  "%s, it mends an edit's indentation by the checkout's file",
  async (mode, { world }) => {
    world.child = steps(
      tool("write", { path: "b.js", content: "function f() {\n\treturn 1;\n}\n" }),
      tool("edit", { path: "b.js", edits: [{ oldText: "  return 1;", newText: "  return 2;" }] }),
    );
    await (await start(world, mode)).delegate(isolated("go"));

    expect(read(world, "b.js")).toBe("function f() {\n\treturn 2;\n}\n");
  },
);

test.for(MODES)(
  "%s and unlisted, it changes the real file, and the result says so",
  async (mode, { world }) => {
    world.settings({ checkoutHooks: [] });
    world.child = steps(readSource, halfValidEdit);
    const { text } = await (await start(world, mode)).delegate(isolated("go", { apply: false }));

    expect(read(world, "a.js")).toBe("export const first = 1;\nexport const second = 3;\n");
    expect(text).toMatch(/a hook of \S*pi-lens.*a\.js.*"checkoutHooks"/);
  },
);

test("in place, it still formats what a child wrote through bash", async ({ world }) => {
  world.child = steps(editThroughBash);
  await (await start(world, MODES[0])).delegate({ agent: "worker", task: "go" });

  expect(read(world, "a.js")).toBe("export const first = 1;\nexport const second = 2;\n// more\n");
});
