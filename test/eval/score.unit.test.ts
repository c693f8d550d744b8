import { cacheUse, describeCacheUse } from "../../eval/cache.ts";
import { HELD_OUT, TUNING } from "../../eval/requests.ts";
import { isRight, score, totals } from "../../eval/score.ts";
import { expect, test } from "../harness.ts";

const call = (name, args) => ({ name, arguments: args });
const subagent = (args) => call("subagent", args);
const control = (action) => call("subagents", { action });
const worker = { agent: "worker", task: "go" };
const isolated = { ...worker, isolation: "worktree" };

test.for([
  [{ delegates: true }, [subagent(worker)], true],
  [{ delegates: true }, [call("read", { path: "a" })], false],
  [{ delegates: false }, [], true],
  [{ delegates: false }, [subagent({})], false],
  [{ role: "scout" }, [subagent({ subagent_type: "Scout", prompt: "go" })], true],
  [{ role: "scout" }, [subagent({ tasks: [{ agent: "scout", task: "go" }, worker] })], false],
  [{ role: "scout" }, [], false],
  [{ noExtras: true }, [subagent({ ...isolated, model: "", outputSchema: "null" })], true],
  [{ noExtras: true }, [subagent({ tasks: [{ ...worker, cwd: "/tmp/test" }] })], false],
  [{ isolation: true }, [subagent({ tasks: [worker, worker], isolation: "worktree" })], true],
  [{ isolation: true }, [subagent({ ...isolated, each: ["a", "b"] })], true],
  [{ isolation: true }, [subagent(isolated), subagent(isolated)], true],
  [{ isolation: true }, [subagent({ tasks: [isolated, worker] })], false],
  [{ isolation: true }, [subagent(isolated)], false],
  [{ verify: "npm test" }, [subagent({ ...worker, verify: "npm test -- tax" })], true],
  [{ verify: "npm test" }, [subagent({ ...worker, task: "go, and run npm test" })], false],
  [{ eachFrom: true }, [subagent({ ...worker, eachFrom: "ls" })], true],
  [{ eachFrom: true }, [subagent({ ...worker, each: ["*.js"] })], false],
  [{ background: true }, [subagent({ ...worker, background: true })], true],
  [{ background: true }, [subagent(worker)], false],
  [{ action: "kill" }, [control("KILL")], true],
  [{ action: "kill" }, [control("list")], false],
  [{ noPolling: true }, [control("wait")], true],
  [{ noPolling: true }, [control("info")], false],
  [{ noPolling: true }, [call("bash", { command: "sleep 30" })], false],
])("%j is met by %j: %s", ([expected, calls, isMet]) => {
  expect(Object.values(score(expected, calls).marks)).toEqual([isMet]);
});

test.for([
  [{ agent: "worker" }, /task is empty/],
  [{ agent: "ghost", task: "go" }, /"ghost" is no built-in role/],
  [{ tasks: [worker], eachFrom: "ls" }, /eachFrom/],
  [{ ...worker, timeoutMs: "soon" }, /timeoutMs/],
])("the call %j is refused, and earns no mark", ([args, reason]) => {
  expect(score({ delegates: true }, [subagent(args)])).toEqual({
    marks: { delegates: false },
    refusals: [expect.stringMatching(reason)],
  });
});

test("totals count each criterion only where it is expected", () => {
  const scores = [
    score({ delegates: true, role: "worker" }, [subagent(worker)]),
    score({ delegates: true, role: "scout" }, [subagent(worker)]),
    score({ delegates: true }, [subagent(worker), subagent({})]),
  ];
  expect(scores.map(isRight)).toEqual([true, false, false]);
  expect(totals(scores)).toEqual({
    "wholly right": "1 of 3",
    "not refused": "2 of 3",
    delegates: "3 of 3",
    role: "1 of 2",
  });
});

test("both halves have the same kinds of request", () => {
  const kinds = (half) => half.map(({ name, expected }) => [name, Object.keys(expected)]);
  expect(kinds(HELD_OUT)).toEqual(kinds(TUNING));
});

test("the cache is read off the first reply to the last message", () => {
  const user = { role: "user" };
  const reply = (input, cacheRead, cacheWrite = 0) => ({
    role: "assistant",
    usage: { input, cacheRead, cacheWrite, totalTokens: input + cacheRead + cacheWrite },
  });
  const described = (...messages) => describeCacheUse(cacheUse(messages));

  expect(described(user, reply(90, 0), user, reply(10, 75, 15), reply(1, 99))).toBe(
    "75 of 100 tokens (75%)",
  );
  expect(described(user, reply(90, 0), user)).toBe("no counters");
  expect(described(user, reply(0, 0))).toBe("no counters");
});
