// Calls whose restriction would have no effect as it is written.
import { expect, test } from "vitest";
import { checkedCall } from "../../extensions/subagent/planning/checked-call.ts";
import { tasksOf } from "../../extensions/subagent/planning/tasks.ts";

const one = { agent: "worker", task: "go" };
const tasksIn = (call) => tasksOf(checkedCall(call));

test.for([
  [{ ...one, protectedPaths: ["test/"] }, '"protectedPaths" is no parameter'],
  [{ ...one, reviewer: "reviewer" }, '"reviewer" is no parameter'],
  [{ ...one, verify_command: "npm test" }, '"verify_command" is no parameter'],
  [{ ...one, targetBranch: "port" }, '"targetBranch" is no parameter'],
  [{ tasks: [{ ...one, branch: "port" }] }, "branch belongs in the call"],
  [{ tasks: [{ ...one, pilot: 1 }] }, "pilot belongs in the call"],
  [{ race: true, tasks: [{ ...one, judge: "reviewer" }] }, "judge belongs in the call"],
  [{ ...one, each: ["a"], branch: "port/{item}" }, "{item} is not replaced in branch"],
])("%j is refused", ([call, cause]) => {
  expect(() => tasksIn(call)).toThrow(cause);
});

test("a task may repeat the branch of its call", () => {
  const call = { branch: "port", tasks: [{ ...one, branch: "port" }] };
  expect(tasksIn(call)).toMatchObject([{ branch: "port" }]);
});
