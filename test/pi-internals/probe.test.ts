import { VERSION } from "@earendil-works/pi-coding-agent";
import { expect, statuses, test } from "../harness.ts";

test("a missing internal is listed, and stops only the runs that need it", async ({ world }) => {
  const differs = world.extension(
    "differs",
    `const { SessionManager } = await import("@earendil-works/pi-coding-agent");
    SessionManager.prototype.resetLeaf = undefined;`,
  );
  world.settings({ extensions: [differs] });
  const pi = await world.start({ args: ["-e", differs] });
  const problem = `pi-delegate cannot reach the session history of this pi (${VERSION}), so forks, follow-ups and retries do not run. Update pi-delegate. Missing: SessionManager.resetLeaf.`;

  const listing = await pi.command("/subagents");
  expect(listing.match(/pi-delegate cannot reach.*/g)).toEqual([problem]);
  expect(statuses(await pi.delegate({ agent: "scout", task: "a" }))).toEqual(["completed"]);
  const { results } = await pi.delegate({ agent: "scout", task: "a", fork: true });
  expect(results).toMatchObject([{ status: "failed", error: problem }]);
  expect(world.childRequests).toHaveLength(1);
});
