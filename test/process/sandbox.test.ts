import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { withoutOverlays } from "../changes-kit.ts";
import {
  bash,
  commitAll,
  expect,
  filesBelow,
  git,
  needs,
  needsLinux,
  needsSandbox,
  steps,
  test,
  tool,
} from "../harness.ts";
import { ROOT } from "../rig/world.ts";

/** The user `daemon`. Inside the sandbox, root's files would seem to belong to `nobody` anyway. */
const SOME_USER = 1;
const scout = { agent: "scout", task: "go" };

test.for(["with", "without"])(
  "%s overlays, a read-only role cannot change the project, and git still works",
  async (how, { world, skip }) => {
    needsSandbox(skip);
    world.write("src/it's.txt", "one\n");
    commitAll(world.project);
    world.write("src/it's.txt", "two\n");
    world.child = steps(
      bash('touch new ../other; echo x > "it\'s.txt"; git add -A && echo written'),
      bash("git diff; git log --oneline; echo $((6 * 7))"),
      tool("write", { path: "new", content: "" }),
    );
    const pi = await world.start(how === "with" ? {} : withoutOverlays(world));
    const { text } = await pi.delegate({ ...scout, cwd: "src" });
    expect(text).toContain(how === "with" ? "written" : "Read-only file system");
    expect(world.childRequests[0].system.includes("thrown away")).toBe(how === "with");
    expect(text).toMatch(/\+two.*first commit\n42.*write not found/s);
    expect(git(world.project, "diff", "--cached")).toBe("");
    expect(filesBelow(world.project).filter((file) => !file.includes(".git/"))).toEqual([
      join(world.project, "src/it's.txt"),
    ]);
    expect(readFileSync(join(world.project, "src/it's.txt"), "utf8")).toBe("two\n");
  },
);

test("without a usable sandbox, /subagents and the result say so, and require refuses", async ({
  world,
  skip,
}) => {
  needsLinux(skip);
  world.write(
    join(world.root, "bin/bwrap"),
    "#!/bin/sh\necho no user namespaces >&2; exit 1",
    0o755,
  );
  world.roles([{ name: "strict", readOnly: true, sandbox: "require" }]);
  const pi = await world.local({ env: { PATH: `${world.root}/bin:${world.env().PATH}` } });
  expect(await pi.command("/subagents")).toContain(
    "No sandbox: bwrap does not work here: no user namespaces",
  );
  expect((await pi.delegate(scout)).text).toMatch(/completed.*\nNo sandbox/);
  expect(await pi.delegate({ agent: "strict", task: "go" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("requires a sandbox"),
  });
});

test("a read-only role in a worktree cannot change the repository's history", async ({
  world,
  skip,
}) => {
  needsSandbox(skip);
  world.write("file", "");
  commitAll(world.project);
  git(world.project, "branch", "precious");
  git(world.project, "worktree", "add", "../tree");
  world.project = join(world.root, "tree");
  world.child = steps(bash("git branch -D precious; git log --oneline"));
  expect((await (await world.local()).delegate(scout)).text).toMatch(
    /Deleted branch precious.*first commit/s,
  );
  expect(git(world.project, "branch")).toContain("precious");
});

test("ssh accepts root's settings inside the sandbox of another user", ({ world, skip }) => {
  needsSandbox(skip);
  needs(skip, "ssh", "-V");
  world.write(join(world.home, ".ssh/config"), "Include more.d/*.conf", 0o600);
  const more = world.write(join(world.home, ".ssh/more.d/a.conf"), "Include /etc/ssh/ssh_config");
  // ssh looks for a relative path in the home of /etc/passwd, and so it is given the second file.
  const script = `
    import { spawnSync } from "node:child_process";
    import { sandboxPrefix } from "${ROOT}/extensions/subagent/process/sandbox.ts";
    if (process.getuid() === 0) [process.setgid, process.setuid].forEach((become) => become(${SOME_USER}));
    for (const [program, ...args] of [["bwrap", "--dev-bind", "/", "/"], sandboxPrefix(["."])]) {
      const { status, stderr } = spawnSync(program, [...args, "ssh", "-TG", "-F", "${more}", "host"]);
      console.log(status, String(stderr).trim());
    }`;
  if (process.getuid() === 0) execFileSync("chown", ["-R", `${SOME_USER}`, world.root]);

  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], {
    cwd: world.project,
    env: world.env({ NODE_OPTIONS: `--import=${import.meta.resolve("tsx")}` }),
    encoding: "utf8",
  });
  expect(output).toBe("255 Bad owner or permissions on /etc/ssh/ssh_config\n0 \n");
});
