// The benchmark claims nothing that is within its noise.
import { expect, test } from "vitest";
import { medianInterval, verdict } from "../../bench/statistics.ts";

const oneTo = (length) => Array.from({ length }, (_, index) => length - index);

test.for([
  [5, undefined],
  [6, [1, 6]],
  [10, [2, 9]],
  [20, [6, 15]],
  [100, [40, 61]],
])("the median's interval for %i samples has the ranks of the sign test", ([length, ranks]) => {
  expect(medianInterval(oneTo(length))).toEqual(ranks);
});

test.for([
  [oneTo(20), 15, "met"],
  [oneTo(20), 14, "within the noise"],
  [oneTo(20), 6, "within the noise"],
  [oneTo(20), 5, "MISSED"],
  [oneTo(3), 15, "too few rounds"],
  [4, 4, "met"],
  [5, 4, "MISSED"],
  [Number.NaN, 4, "MISSED"],
])("a target is met or missed only if its whole interval is (%#)", ([measured, atMost, said]) => {
  expect(verdict(["", measured, atMost])).toBe(said);
});
