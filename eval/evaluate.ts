// The parts of the evaluation. Each prints a line for a case as soon as it is through.
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import { oneLine } from "../extensions/subagent/text/format.ts";
import { CACHE_CASES, cacheUse, describeCacheUse } from "./cache.ts";
import { directCall, firstReply, projectOf, type Setup } from "./pi.ts";
import { HELD_OUT, type Request, TUNING } from "./requests.ts";
import { type Call, isRight, type Score, score, totals } from "./score.ts";
import { HELD_OUT_TASKS, TASKS, type Task } from "./tasks.ts";

/** So that a model that goes round in circles, or a dear one, cannot run on. */
const LIMITS = { timeoutMs: 20 * 60_000, maxCostUsd: 1 };

type Print = (line: string) => void;

export const CASE_NAMES = Object.entries({
  tuning: TUNING,
  "held-out": HELD_OUT,
  tasks: TASKS,
  "held-out-tasks": HELD_OUT_TASKS,
  cache: CACHE_CASES,
}).flatMap(([part, cases]) => cases.map(({ name }) => `${part}.${name}`));

function describeMarks(marks: Record<string, boolean>): string {
  return Object.entries(marks)
    .map(([criterion, met]) => `${criterion}: ${met ? "yes" : "NO"}`)
    .join(", ");
}

function describeReply(reply: AssistantMessage, calls: Call[]): string {
  const written = calls.map((call) => `${call.name} ${JSON.stringify(call.arguments)}`).join(" ");
  const text = oneLine(written || contentText(reply.content), 400);
  return reply.stopReason === "length" ? `${text} (cut off at the output limit)` : text;
}

async function firstCalls(setup: Setup, part: string, requests: Request[], print: Print) {
  const scores: Score[] = [];
  for (const { name, prompt, earlier, expected } of requests) {
    const reply = await firstReply(setup, `${part}.${name}`, prompt, earlier);
    const calls = reply.content.filter((block) => block.type === "toolCall");
    const scored = score(expected, calls);
    scores.push(scored);

    print(
      `${part}.${name}: ${isRight(scored) ? "right" : "WRONG"} (${describeMarks(scored.marks)})`,
    );
    print(`  ${describeReply(reply, calls)}`);
    for (const refusal of scored.refusals) print(`  refused: ${oneLine(refusal, 200)}`);
  }
  if (scores.length === 0) return;
  const shares = Object.entries(totals(scores)).map(([name, share]) => `${name} ${share}`);
  print(`${part} in all: ${shares.join(", ")}\n`);
}

async function wholeTasks(setup: Setup, part: string, tasks: Task[], print: Print) {
  for (const { name, request, judge } of tasks) {
    for (const run of await directCall(setup, `${part}.${name}`, { ...request, ...LIMITS })) {
      const marks = await judge(run, projectOf(setup));
      print(`${part}.${name}: ${run.status} (${describeMarks(marks)})`);
      print(`  ${oneLine(run.error ?? run.output, 400)}`);
    }
  }
}

/** Runs the cases with these names. */
export async function evaluate(setup: Setup, names: string[], print: Print): Promise<void> {
  const chosen = <Case extends { name: string }>(part: string, cases: Case[]): Case[] =>
    cases.filter(({ name }) => names.includes(`${part}.${name}`));

  await firstCalls(setup, "tuning", chosen("tuning", TUNING), print);
  await firstCalls(setup, "held-out", chosen("held-out", HELD_OUT), print);
  await wholeTasks(setup, "tasks", chosen("tasks", TASKS), print);
  await wholeTasks(setup, "held-out-tasks", chosen("held-out-tasks", HELD_OUT_TASKS), print);

  for (const { name, request, opening } of chosen("cache", CACHE_CASES)) {
    const runs = await directCall(setup, `cache.${name}`, { ...request, ...LIMITS }, opening);
    const uses = runs.map(({ messages }) => describeCacheUse(cacheUse(messages)));
    print(`cache.${name}: ${uses.join(", ")}`);
  }
}
