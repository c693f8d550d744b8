import { isolated, repository } from "../changes-kit.ts";
import { bash, expect, statuses, steps, test, until } from "../harness.ts";

test("the debug log shows processes, git, requests and failures, and no key, prompt or content", async ({
  world,
}) => {
  repository(world, { "notes.txt": "FILE-CONTENT" });
  world.child = steps(bash("cat notes.txt"));
  const pi = await world.start({ env: { NODE_DEBUG: "pi-delegate" } });
  expect(statuses(await pi.delegate(isolated("TASK-TEXT")))).toEqual(["completed"]);

  const errors = new URL("../../extensions/subagent/util/errors.ts", import.meta.url).pathname;
  const crash = `const { Failure } = await import(${JSON.stringify(errors)});
    new Failure("ERR_DELEGATE_DISK", "The disk broke.", { cause: new SyntaxError("FILE-CONTENT") });
    fs.writeSync(2, "last words\\n");
    process.exit(3);`;
  world.settings({ extensions: [world.extension("crash", crash)] });
  const { results } = await pi.delegate({ agent: "scout", task: "TASK-TEXT" });
  await until(() => pi.stderr.includes("exited with code 3"));

  expect(results[0].error).toMatch(/ended with:\nlast words$/);
  expect(pi.stderr).toMatch(/process \d+ spawned: /);
  expect(pi.stderr).toMatch(/git ls-files in .*: exit 0 after \d+ ms/);
  expect(pi.stderr).toMatch(/ipc callModel from \d+: done after \d+ ms/);
  expect(pi.stderr).toContain("model reply from scripted/main: stop, 1100 tokens");
  expect(pi.stderr).toMatch(
    /\[ERR_DELEGATE_DISK\]: The disk broke.\n.* at .*caused by: SyntaxError\n/s,
  );
  expect(pi.stderr).not.toMatch(/scripted-key|TASK-TEXT|FILE-CONTENT/);
});
