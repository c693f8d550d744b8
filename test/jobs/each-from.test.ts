import { local, repository } from "../changes-kit.ts";
import { expect, test } from "../harness.ts";

test("git lists a name with accents as it is", async ({ world }) => {
  repository(world, { "café.txt": "a\n" });
  const call = { agent: "planner", task: "{item}", eachFrom: "git ls-files '*.txt'" };
  const { results } = await (await local(world)).delegate(call);
  expect(results.map(({ label }) => label)).toContain("café.txt");
});
