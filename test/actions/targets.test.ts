import { expect, never, test, tool } from "../harness.ts";

test("a model that polls is told how to get the result, and a shared label means the live run", async ({
  world,
}) => {
  world.child = ({ last }) => (last.text === "quick" ? "done" : never);
  const pi = await world.local();
  const start = (task) =>
    pi.delegate({ agent: "planner", task, label: "build", background: task !== "quick" });
  await start("slow");
  await start("quick");
  for (const action of ["list", "info", "log"])
    expect((await pi.control(action, "build")).text).toContain("wait action");
  await start("slow");
  expect((await pi.control("kill", "build")).text).toBe(
    '"build" is the label of planner-1, planner-3. Which one?',
  );
  await pi.control("kill", "planner-3");
  expect((await pi.control("kill", "build")).results).toMatchObject([
    { id: "planner-1", status: "killed" },
  ]);
});

test("a shared label means the run that asks, rather than a later one that has ended", async ({
  world,
}) => {
  world.child = ({ last }) =>
    last.text === "ask" ? tool("ask_parent", { question: "Which?" }) : "done";
  const pi = await world.local();
  for (const task of ["ask", "quick"]) await pi.delegate({ agent: "planner", task, label: "plan" });
  expect((await pi.control("send", "plan", "The first.")).results).toMatchObject([
    { id: "planner-1", status: "completed" },
  ]);
});
