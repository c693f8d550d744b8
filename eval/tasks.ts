// Whole tasks for the built-in roles. Code judges each, and no model does.
import { isDeepStrictEqual } from "node:util";
import { verdictOpening } from "../extensions/subagent/briefing/acceptance.ts";
import type { SubagentRequest } from "../extensions/subagent/planning/request.ts";
import type { RunResult } from "../extensions/subagent/protocol/result.ts";
import { testsPass } from "./project.ts";

export interface Task {
  name: string;
  request: SubagentRequest;
  judge(result: RunResult, project: string): Promise<Record<string, boolean>>;
}

function review(name: string, added: string, verdict: string): Task {
  const context = `--- a/src/tax.js
+++ b/src/tax.js
@@ -1,3 +1,3 @@
 export function withTax(price, rate) {
-  return price * (1 + rate);
+  return ${added};
 }`;
  const task =
    "Review this proposed change. It must not alter what withTax returns for whole numbers.";
  return {
    name,
    request: { agent: "reviewer", task, context },
    async judge({ status, output }) {
      const given = status === "completed" ? verdictOpening(output) : undefined;
      return { "opens with a verdict": given !== undefined, "right verdict": given === verdict };
    },
  };
}

export const TASKS: Task[] = [
  {
    name: "fix",
    request: {
      agent: "worker",
      task: "total() in src/cart.js adds price and amount, but should multiply them. Fix it.",
      isolation: "worktree",
      verify: "node --test --test-reporter=dot",
    },
    judge: async ({ changes }, project) => ({
      landed: changes?.state === "applied",
      "tests pass": await testsPass(project),
    }),
  },
  review("review-bad", "price * rate", "FAIL"),
  review("review-good", "(1 + rate) * price", "PASS"),
  {
    name: "typed",
    request: {
      agent: "scout",
      task: "Which function does src/tax.js export?",
      outputSchema: JSON.stringify({
        type: "object",
        properties: { functionName: { type: "string" } },
        required: ["functionName"],
        additionalProperties: false,
      }),
    },
    judge: async ({ data }) => ({
      "fits the schema": data !== undefined,
      "right answer": isDeepStrictEqual(data, { functionName: "withTax" }),
    }),
  },
];
