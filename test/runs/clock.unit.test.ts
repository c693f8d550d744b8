import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Clock } from "../../extensions/subagent/runs/clock.ts";

let timeUp;
let clock;

beforeEach(() => {
  vi.useFakeTimers();
  timeUp = vi.fn();
  clock = new Clock(1000, timeUp);
});
afterEach(() => vi.useRealTimers());

function expectTimeUpIn(ms) {
  vi.advanceTimersByTime(ms - 1);
  expect(timeUp).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(timeUp).toHaveBeenCalledOnce();
}

test("time is up after the time given", () => expectTimeUpIn(1000));

test("pauses cost no time, and the time between them does", () => {
  for (const _pause of [1, 2]) {
    vi.advanceTimersByTime(300);
    const resume = clock.pause();
    vi.advanceTimersByTime(5000);
    resume();
  }
  expectTimeUpIn(400);
});

test.for([
  [0, 1],
  [1, 0],
])("overlapping pauses hold until the last one ends (%i, then %i)", (order) => {
  vi.advanceTimersByTime(300);
  const resumes = order.map(() => {
    const resume = clock.pause();
    vi.advanceTimersByTime(5000);
    return resume;
  });
  for (const index of order) {
    vi.advanceTimersByTime(5000);
    resumes[index]();
  }
  expectTimeUpIn(700);
});

test("a stopped clock stays stopped when a pause ends", () => {
  const resume = clock.pause();
  clock.stop();
  resume();
  vi.runAllTimers();
  expect(timeUp).not.toHaveBeenCalled();
});
