import { expect, test } from "vitest";
import { advance, initialState } from "../../extensions/subagent/runs/state.ts";

const below = (id, status, children = []) => ({
  id,
  round: 1,
  status,
  children,
  changedFiles: [`${id}.txt`],
  transcriptPath: `${id}.jsonl`,
});
const report = (...results) => ({ type: "nested", results });
const stop = { type: "stop", status: "killed", reason: "Stopped." };

function endedAfter(...events) {
  const lists = { notes: [], toolCalls: [], changedFiles: [], children: [] };
  const running = initialState({ status: "running", output: "", setup: { cwd: "/p" }, ...lists });
  return [...events, { type: "end", at: 1 }].reduce(advance, running).record;
}

const tree = ({ children }) =>
  children.flatMap((child) => [`${child.id} ${child.status}`, ...tree(child)]);

test("no run is left live below an ended one, at any depth", () => {
  const deepest = [below("c", "queued"), below("d", "completed")];
  const record = endedAfter(report(below("a", "running", [below("b", "running", deepest)])), stop);
  expect(tree(record)).toEqual(["a killed", "b killed", "c killed", "d completed"]);
});

test("a run below that fails only once the stop has cut it off counts as killed", () => {
  const record = endedAfter(
    report(
      below("cut", "running", [below("deep-cut", "running"), below("deep-broke", "failed")]),
      below("broke", "failed"),
      below("done", "running"),
    ),
    stop,
    report(
      below("cut", "failed", [below("deep-cut", "failed"), below("deep-broke", "failed")]),
      below("broke", "failed"),
      below("done", "completed"),
      below("new", "failed"),
    ),
  );
  expect(tree(record)).toEqual([
    "cut killed",
    "deep-cut killed",
    "deep-broke failed",
    "broke failed",
    "done completed",
    "new killed",
  ]);
  expect(record.changedFiles).toContain("/p/new.txt");
});
