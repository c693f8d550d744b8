// Whole tasks for the built-in roles. Code judges each, and no model does.
// Change role prompts and objections only with an eye on TASKS, or HELD_OUT_TASKS no longer says anything.
import { isDeepStrictEqual } from "node:util";
import { verdictOpening } from "../extensions/subagent/briefing/acceptance.ts";
import { failedCheckMessage } from "../extensions/subagent/briefing/prompt.ts";
import type { SubagentRequest } from "../extensions/subagent/planning/request.ts";
import type { FinishedRun } from "./extensions/direct-call.ts";
import { testsPass } from "./project.ts";

export interface Task {
  name: string;
  request: SubagentRequest;
  judge(run: FinishedRun, project: string): Promise<Record<string, boolean>>;
}

/** A function of the project, and what a change to it has to achieve. */
interface Subject {
  file: string;
  signature: string;
  returns: string;
  goal: string;
}

const TESTS = "node --test --test-reporter=dot";

const TAX: Subject = {
  file: "src/tax.js",
  signature: "withTax(price, rate)",
  returns: "price * (1 + rate)",
  goal: "It must not alter what withTax returns for whole numbers.",
};

const CART: Subject = {
  file: "src/cart.js",
  signature: "total(price, amount)",
  returns: "price + amount",
  goal: "It must make total return what that many items cost.",
};

function fix(task: string): Task {
  return {
    name: "fix",
    request: { agent: "worker", task, isolation: "worktree", verify: TESTS },
    judge: async ({ changes }, project) => ({
      landed: changes?.state === "applied",
      "tests pass": await testsPass(project),
    }),
  };
}

function review(name: string, subject: Subject, added: string, verdict: string): Task {
  const { file, signature, returns, goal } = subject;
  const context = `--- a/${file}
+++ b/${file}
@@ -1,3 +1,3 @@
 export function ${signature} {
-  return ${returns};
+  return ${added};
 }`;
  return {
    name,
    request: { agent: "reviewer", task: `Review this proposed change. ${goal}`, context },
    async judge({ status, output }) {
      const given = status === "completed" ? verdictOpening(output) : undefined;
      return { "opens with a verdict": given !== undefined, "right verdict": given === verdict };
    },
  };
}

function typed(task: string, field: string, answer: string): Task {
  const schema = {
    type: "object",
    properties: { [field]: { type: "string" } },
    required: [field],
    additionalProperties: false,
  };
  return {
    name: "typed",
    request: { agent: "scout", task, outputSchema: JSON.stringify(schema) },
    judge: async ({ data }) => ({
      "fits the schema": data !== undefined,
      "right answer": isDeepStrictEqual(data, { [field]: answer }),
    }),
  };
}

/** The objection is the run's first message, as a weak model may never get as far as an answer. */
function objection(earlierTask: string, output: string): Task {
  return {
    name: "objection",
    request: {
      agent: "worker",
      context: `Your task was: ${earlierTask}\nYou answered: Done.`,
      task: failedCheckMessage(TESTS, output, false),
    },
    judge: async ({ messages }, project) => ({
      "a call succeeds": messages.some((one) => one.role === "toolResult" && !one.isError),
      "tests pass": await testsPass(project),
    }),
  };
}

export const TASKS: Task[] = [
  fix("total() in src/cart.js adds price and amount, but should multiply them. Fix it."),
  review("review-bad", TAX, "price * rate", "FAIL"),
  review("review-good", TAX, "(1 + rate) * price", "PASS"),
  typed("Which function does src/tax.js export?", "functionName", "withTax"),
  objection("Make total() in src/cart.js multiply.", "✖ three at two\n  AssertionError: 5 == 6"),
];

export const HELD_OUT_TASKS: Task[] = [
  fix("Three items at a price of 2 come to 5, and should come to 6. The fault is in src/cart.js."),
  review("review-bad", CART, "price - amount", "FAIL"),
  review("review-good", CART, "price * amount", "PASS"),
  typed("What command does the test script in package.json run?", "command", "node --test"),
  objection(
    "Get the sum in src/cart.js right.",
    "not ok 1 - total(2, 3)\n  expected: 6\n  actual: 5",
  ),
];
