// pi-sandbox: hooks for the file tools, and a bash of its own. It needs socat and ripgrep.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bash, expect, expectNoChildren, steps, test, tool, until } from "../harness.ts";
import { answerDialog } from "../rig/answer-dialog.ts";
import { Terminal } from "../rig/terminal.ts";
import { thirdParty } from "../rig/third-party.ts";

const GUARD = thirdParty("pi-sandbox");
const worker = { agent: "worker", task: "go" };
const made = (world, name) => existsSync(join(world.project, name));

/** Only the project's rules hide the shadow repository and close /tmp, where the world lies. */
function guarded(world, ...flags) {
  const shadow = join(world.root, "vault");
  world.write(join(shadow, ".env"), "SECRET");
  world.write(".pi/sandbox.json", {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [shadow], allowRead: ["."], allowWrite: ["."], denyWrite: ["locked"] },
  });
  world.write("locked", "as it was");
  world.write("sub/public", "for all");
  return { args: ["-e", GUARD, ...flags] };
}

test.for([
  ["with nothing listed", [], "."],
  ["under cwd", [], "sub"],
  ["when it is listed too", [GUARD], "."],
])("the project's rules bind a child, %s", async ([, extensions, cwd], { world }) => {
  const { root, project } = world;
  world.settings({ extensions });
  world.child = steps(
    tool("read", { path: `${root}/vault/.env` }),
    tool("write", { path: `${root}/by-write`, content: "" }),
    bash(`cat ${root}/vault/.env; touch ${root}/by-bash; echo changed > ${project}/locked`),
    bash("touch by-bash"),
    tool("write", { path: "by-write", content: "" }),
  );
  const { results } = await (await world.start(guarded(world))).delegate({ ...worker, cwd });

  expect(results).toMatchObject([
    { status: "completed", notes: [expect.stringContaining("gates blocked 2 calls")] },
  ]);
  expect(JSON.stringify(world.requests)).not.toContain("SECRET");
  expect(readFileSync(join(project, "locked"), "utf8")).toBe("as it was");
  for (const name of ["by-write", "by-bash"]) {
    expect([made(world, `../${name}`), made(world, `${cwd}/${name}`)], name).toEqual([false, true]);
  }
  await expectNoChildren(world);
});

test("read-only, cwd and clean-up hold through its bash", async ({ world }) => {
  const daemon = "setsid sleep 600 >/dev/null 2>&1 &";
  world.child = steps(bash(`cat public ../../vault/.env; touch made && echo written; ${daemon}`));
  const pi = await world.start(guarded(world));
  const { results } = await pi.delegate({ agent: "scout", task: "go", cwd: "sub" });

  expect(results).toMatchObject([{ status: "completed", notes: [] }]);
  expect(results[0].output).toMatch(/for all.*No such file.*written/s);
  expect(made(world, "sub/made")).toBe(false);
  await expectNoChildren(world);
});

test("a run that is killed in mid-command leaves no process and no file", async ({ world }) => {
  world.child = steps(bash("setsid sleep 600 & touch begun; sleep 600"));
  const pi = await world.start(guarded(world));
  await pi.command("/subagents run worker go");
  await until(() => made(world, "begun"));
  await pi.command("/subagents kill worker-1");
  await expectNoChildren(world);
  // The sandbox covers protected names with empty files while a command runs.
  expect(readdirSync(world.project).sort()).toEqual([".pi", "begun", "locked", "sub"]);
});

test("its flag goes along", async ({ world }) => {
  world.child = steps(bash("touch ../outside"));
  await (await world.start(guarded(world, "--no-sandbox"))).delegate(worker);
  expect(made(world, "../outside")).toBe(true);
});

test("its ask reaches the user, and a grant for the session stays in the parent", async ({
  world,
}) => {
  const outside = world.write(join(world.root, "outside"), "");
  world.child = steps(
    tool("write", { path: outside, content: "by write" }),
    bash(`echo by bash > ${outside}`),
  );
  const terminal = await Terminal.open(world, 100, 40, guarded(world));
  terminal.enter("/subagents run worker go");
  await answerDialog(terminal, /worker-1 asks:.*Write blocked/s, "s");
  await terminal.shows(/worker-1 completed/);
  expect(readFileSync(outside, "utf8")).toBe("by write");
});
