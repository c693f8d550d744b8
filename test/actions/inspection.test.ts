import { bash, expect, steps, test, tool } from "../harness.ts";

test("after a follow-up, list and info keep the first task and the totals, and log its line breaks and diffs", async ({
  world,
}) => {
  world.write("a.txt", "old\n");
  world.roles([{ name: "scout", tools: ["bash", "edit"] }]);
  const edit = tool("edit", { path: "a.txt", edits: [{ oldText: "old", newText: "new" }] });
  world.child = steps(bash("seq 100"), edit);
  const pi = await world.local();
  await pi.delegate({ agent: "scout", task: "first task" });
  await pi.control("send", "scout-1", "and more");

  expect(await pi.command("/subagents list")).toMatch(/\$0\.08 · first task$/);
  const info = await pi.command("/subagents info scout-1");
  expect(info).toMatch(/\$0\.08.*Task: first task.*Latest message: and more/s);
  expect(info).toContain(`Folder: ${world.project}`);
  expect(await pi.command("/subagents log scout-1 20 tools")).toMatch(
    /\[…\]\n {2}86\n.* {2}99\n {2}100\n→ edit a\.txt\n {2}-1 old\n {2}\+1 new\n/s,
  );
});
