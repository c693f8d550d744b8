import { expect, test } from "vitest";
import { TIMINGS } from "../../extensions/subagent/config/timings.ts";
import { Pace } from "../../extensions/subagent/providers/pace.ts";
import { troubleIn } from "../../extensions/subagent/providers/trouble.ts";
import { seededRandom } from "../rig/random.ts";

const MINUTE = 60_000;
const DOWN_MS = TIMINGS.providerDownMs;
const IN_A_JOB = { rateLimit: DOWN_MS, outage: DOWN_MS, fault: DOWN_MS, noCredit: 0 };
const SEEDS = [1, 2, 3, 4, 5];

/** Plays items of three requests each, eight at once, until a run finds the provider down. */
function play(seed, provider, { items = 100, endurance = IN_A_JOB } = {}) {
  const random = seededRandom(seed);
  const pace = new Pace(TIMINGS);
  const [sent, endings] = [[], []];
  let [runs, begun, now] = [[], 0, 0];
  const end = (run, how) => {
    endings.push({ how, at: now, item: run.item });
    runs = runs.filter((other) => other !== run);
  };

  while (endings.length < items && !endings.some(({ how }) => how === "down")) {
    while (runs.length < 8 && begun < items) runs.push({ item: begun++, left: 3 });
    for (const run of runs.filter(({ request }) => !request)) {
      const turn = pace.ask(run, endurance, now);
      run.due = turn.until;
      if (turn.kind === "down") end(run, "down");
      if (turn.kind !== "go") continue;
      const inFlight = runs.filter(({ request }) => request && !request.trouble).length;
      const trouble = provider({ now, inFlight, item: run.item });
      run.request = { at: now, trouble, inFlight };
      run.due = now + (trouble ? 50 : 1000) + random.below(trouble ? 100 : 4000);
      sent.push(run.request);
    }
    if (runs.length === 0) break;

    const next = runs.reduce((a, b) => (b.due < a.due ? b : a));
    expect(next.due).toBeLessThan(24 * 60 * MINUTE);
    now = next.due;
    const { request } = next;
    next.request = undefined;
    if (request?.trouble) {
      request.failedAt = now;
      const course = pace.failed(next, request.trouble, endurance, request.at, now);
      if (course !== "retry") end(next, course);
    } else if (request) {
      pace.replied(next, request.at, now);
      if (--next.left === 0) end(next, "completed");
    }
  }
  const failures = endings.filter(({ how }) => how !== "completed");
  return { sent, failures, refused: sent.filter(({ trouble }) => trouble), tookMs: now };
}

const between =
  (from, to, trouble) =>
  ({ now }) =>
    now >= from && now < to ? trouble : undefined;

test.for(SEEDS)("a minute's trouble of any kind fails none of 100 items (seed %i)", (seed) => {
  for (const kind of ["rateLimit", "outage", "fault"]) {
    const { failures, refused } = play(seed, between(20_000, 20_000 + MINUTE, { kind }));
    expect(failures).toEqual([]);
    expect(refused.length).toBeGreaterThan(0);
    expect(refused.length).toBeLessThan(60);
  }
});

test.for(SEEDS)("a provider that bears three at once is sent fewer (seed %i)", (seed) => {
  const bearsThree = ({ inFlight }) => (inFlight >= 3 ? { kind: "rateLimit" } : undefined);
  const { failures, refused, tookMs } = play(seed, bearsThree);
  expect(failures).toEqual([]);
  expect(refused.length).toBeLessThan(60);
  // 300 requests of 3 seconds take 5 minutes at best.
  expect(tookMs).toBeLessThan(8 * MINUTE);
});

test.for(SEEDS)("the pace recovers after a rate limit (seed %i)", (seed) => {
  const { sent } = play(seed, between(0, 10_000, { kind: "rateLimit" }));
  expect(Math.max(...sent.slice(-100).map(({ inFlight }) => inFlight))).toBe(7);
});

test.for([
  [45_000, 45_000],
  [60 * MINUTE, 2 * MINUTE],
  [0, 1000],
])("a Retry-After of %i ms holds every run back for %i", ([retryAfterMs, heldMs]) => {
  const { sent, refused } = play(1, between(0, 1, { kind: "rateLimit", retryAfterMs }));
  const lastRefusal = Math.max(...refused.map(({ failedAt }) => failedAt));
  expect(sent[refused.length].at).toBe(lastRefusal + heldMs);
});

test.for(SEEDS)("five minutes without a reply mean down, and no less (seed %i)", (seed) => {
  const troubles = [
    { kind: "outage" },
    { kind: "fault" },
    { kind: "rateLimit" },
    { kind: "rateLimit", retryAfterMs: 2 * MINUTE },
  ];
  for (const trouble of troubles) {
    const { failures } = play(seed, () => trouble);
    expect(failures[0].how).toBe("down");
    expect(failures[0].at).toBeGreaterThanOrEqual(DOWN_MS);
    expect(failures[0].at).toBeLessThan(DOWN_MS + 1000);
  }
});

test.for(SEEDS)(
  "a request that fails while others are served is at fault itself (seed %i)",
  (seed) => {
    const { failures } = play(seed, ({ item }) => (item === 9 ? { kind: "outage" } : undefined));
    expect(failures).toMatchObject([{ how: "own", item: 9 }]);
    expect(failures[0].at).toBeLessThan(MINUTE);
  },
);

test("one run's server errors do not show that the provider is down", () => {
  expect(play(1, () => ({ kind: "fault" }), { items: 1 }).failures).toMatchObject([{ how: "own" }]);
});

test("no credit means down at once, unless the job is to wait", () => {
  const broke = between(0, 10 * MINUTE, { kind: "noCredit" });
  expect(play(1, broke).sent).toHaveLength(8);
  const endurance = { ...IN_A_JOB, noCredit: 11 * MINUTE };
  expect(play(1, broke, { endurance }).failures).toEqual([]);
});

const NOW = Date.parse("2030-01-01T00:00:00Z");

test.for([
  [429, "slow down", { "retry-after": "7" }, { kind: "rateLimit", retryAfterMs: 7000 }],
  [
    429,
    "x",
    { "retry-after-ms": "250", "retry-after": "1" },
    { kind: "rateLimit", retryAfterMs: 250 },
  ],
  [
    429,
    "x",
    { "retry-after": "Tue, 01 Jan 2030 00:00:09 GMT" },
    { kind: "rateLimit", retryAfterMs: 9000 },
  ],
  [429, "x", { "retry-after": "soon" }, { kind: "rateLimit" }],
  [
    429,
    "Quota exceeded, see billing. Please retry in 2.5s.",
    {},
    { kind: "rateLimit", retryAfterMs: 2500 },
  ],
  [200, "rate_limit_error", {}, { kind: "rateLimit" }],
  [undefined, "Throttling error: Too many tokens", {}, { kind: "rateLimit" }],
  [429, "429 insufficient_quota", { "retry-after": "1" }, { kind: "noCredit" }],
  [429, "429 You exceeded your quota, check your billing", {}, { kind: "noCredit" }],
  [400, "400 Your credit balance is too low", {}, { kind: "noCredit" }],
  [402, "pay up", {}, { kind: "noCredit" }],
  [529, "529 busy", {}, { kind: "outage" }],
  [undefined, "Connection error.", {}, { kind: "outage" }],
  [500, "500 oops", {}, { kind: "fault" }],
  [200, "terminated", {}, { kind: "fault" }],
  [429, "429 Request too large for this model", {}, undefined],
  [500, "500 prompt is too long: 9 tokens > 8 maximum", {}, undefined],
  [400, "400 timeout must be a number", {}, undefined],
  [401, "401 bad key", {}, undefined],
])("%s %s %j", ([status, errorMessage, headers, trouble]) => {
  const response = status && { status, headers };
  expect(troubleIn({ stopReason: "error", errorMessage }, response, NOW)).toEqual(trouble);
});
