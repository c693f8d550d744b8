// Fails a unit test that starts a pi process, so that npm run test:quick stays quick.
import type { ChildProcess } from "node:child_process";
import { channel } from "node:diagnostics_channel";
import { beforeEach, expect, vi } from "vitest";
import { PI, World } from "./world.ts";

const RULE = "A test in a .unit.test.ts file must not start pi.";
const spawns = channel("child_process");

beforeEach(({ task }) => {
  if (!task.file.name.endsWith(".unit.test.ts")) return undefined;

  const command = vi.spyOn(World.prototype, "command").mockImplementation(() => {
    throw new Error(RULE);
  });
  // The product can also start pi by itself, without the world's command.
  const started: ChildProcess[] = [];
  const remember = (message: unknown) =>
    started.push((message as { process: ChildProcess }).process);
  spawns.subscribe(remember);

  return () => {
    command.mockRestore();
    spawns.unsubscribe(remember);
    expect(started.filter(({ spawnargs }) => spawnargs?.includes(PI)).length, RULE).toBe(0);
  };
});
