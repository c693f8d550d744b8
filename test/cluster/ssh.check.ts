import { join } from "node:path";
import { beforeAll } from "vitest";
import { isolated, read, repository, tasksAreCommands } from "../changes-kit.ts";
import { calling, expect, expectNoChildren, test, until } from "../harness.ts";
import { isAlive, linesOf } from "../remote/kit.ts";
import { SshHosts } from "./servers.ts";

let hosts: SshHosts;
beforeAll(async () => {
  hosts = await SshHosts.start(2);
  return () => hosts.close();
});

function onHost(world, number) {
  repository(world);
  tasksAreCommands(world);
  world.settings({ checkOn: [...hosts.ssh, `host${number}`, "sh"] });
  return join(world.root, "pids");
}

test("a check runs on the host, and ends there with a stop or pi's death", async ({ world }) => {
  const pids = onHost(world, 1);
  const pi = await world.start({ env: { A_KEY: "secret" } });
  const verify = '[ -e new -a -z "$A_KEY" -a "$(hostname)" = host1 ]';
  const { text } = await pi.delegate(isolated("touch new", { verify }));
  expect(text).toMatch(/Passed: .*The check ran on host1 \(ssh\)/s);
  expect([read(world, "new"), hosts.folders]).toEqual(["", []]);

  const slow = `(setsid sleep 600 & echo $! >> ${pids}); echo $$ >> ${pids}; exec sleep 600`;
  for (const [index, end] of [() => pi.request("abort"), () => pi.crash()].entries()) {
    const finish = await pi.begin(calling(["subagent", isolated("touch y", { verify: slow })]));
    await until(() => linesOf(pids).length === 2 * (index + 1));
    await end();
    if (index === 0) expect((await finish())[0].text).toMatch(/killed.*kept/s);
    await until(() => hosts.folders.length === 0 && !linesOf(pids).some(isAlive));
  }
  await expectNoChildren(world);
});

test("both sides notice a cut link; the check is tried again, and a host that stays away fails the run", async ({
  world,
}) => {
  const pids = onHost(world, 2);
  world.timings = { ...world.timings, silenceLimitMs: 9000, reconnectMs: 3000 };
  const pi = await world.start();
  const go = join(world.root, "go");
  const verify = `echo $$ >> ${pids}; [ -e ${go} ] || exec sleep 600`;
  const cutAtTry = async (number) => {
    await until(() => linesOf(pids).length === number);
    hosts.setLink(2, "down");
    await until(() => hosts.folders.length === 0 && !linesOf(pids).some(isAlive));
  };

  const mended = pi.delegate(isolated("touch one", { verify }));
  await cutAtTry(1);
  world.write(go, "");
  hosts.setLink(2, "up");
  expect((await mended).results).toMatchObject([{ status: "completed", verify: { attempts: 1 } }]);

  const lost = pi.delegate(isolated("touch two", { verify: verify.replace(go, "never") }));
  await cutAtTry(3);
  expect((await lost).results).toMatchObject([
    {
      status: "failed",
      error: expect.stringMatching(/no exit status of the check in 3 tries.*connect to host/s),
      changes: { state: "kept" },
    },
  ]);
  expect([read(world, "two"), world.childRequests.length]).toEqual([undefined, 4]);
});

test("checks that want one port on one host blame nobody", async ({ world }) => {
  onHost(world, 1);
  const [port, clashes] = [join(world.root, "port"), join(world.root, "clashes")];
  const verify = `if mkdir ${port}; then until [ -e ${clashes} ]; do sleep 0.1; done; rmdir ${port}; else touch ${clashes}; false; fi`;
  const { results } = await (await world.start()).delegate({
    tasks: [isolated("touch a"), isolated("touch b")],
    verify,
    apply: false,
    retries: 0,
  });
  expect(results).toMatchObject(Array(2).fill({ status: "completed" }));
});
