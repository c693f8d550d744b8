import { expect, test } from "vitest";
import { MAX_NOTES, note, withNote } from "../../extensions/subagent/protocol/notes.ts";

const several = (kind, length) => Array.from({ length }, (_, at) => note(kind, `${kind} ${at}`));

test("notes keep their order, and a repeated text is said once", () => {
  const notes = [note("refusal", "a"), note("loss", "b"), note("refusal", "a")];
  expect(notes.reduce(withNote, [])).toEqual(notes.slice(0, 2));
});

test("a heavy note past the limit stays, in place of the last of the lightest", () => {
  const [refusals, setups] = [several("refusal", 2), several("setup", MAX_NOTES - 2)];
  const loss = note("loss", "could not be saved");
  expect(withNote([...refusals, ...setups], loss)).toEqual([refusals[0], ...setups, loss]);
});

test.for(["setup", "refusal"])("a %s note past the limit displaces no setup note", (kind) => {
  const full = several("setup", MAX_NOTES);
  expect(withNote(full, note(kind, "one more"))).toEqual(full);
});
