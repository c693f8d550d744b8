// Requests as people type them, with model-labelled answers. Each kind has one request in each half.
// Change the tools' wording only with an eye on TUNING, or HELD_OUT no longer says anything.
import { tasksOf } from "../extensions/subagent/planning/tasks.ts";
import { messageOf } from "../extensions/subagent/text/format.ts";
import type { Exchange, Expected } from "./score.ts";

export interface Request {
  name: string;
  prompt: string;
  earlier?: Exchange[];
  expected: Expected;
}

const delegatesTo = (role: string): Expected => ({ delegates: true, role, noExtras: true });

function startedInBackground(agent: string, task: string): Exchange[] {
  const call = { name: "subagent", arguments: { agent, task, background: true } };
  const result = `Running in the background: ${agent}-1. Each result will be sent to you when it is ready. Do not poll: go on with other work, or end your turn.`;
  return [{ call, result }];
}

/** A call with a parameter that the model has guessed, and the refusal that it really gets. */
function guessed(task: string, guess: Exchange["call"]["arguments"]): Exchange[] {
  const call = { name: "subagent", arguments: { agent: "worker", task, ...guess } };
  try {
    tasksOf(call.arguments);
  } catch (error) {
    return [{ call, result: messageOf(error), isError: true }];
  }
  throw new Error(`${JSON.stringify(guess)} is not refused.`);
}

export const TUNING: Request[] = [
  {
    name: "small",
    prompt: "what's in package.json?",
    expected: { delegates: false },
  },
  {
    name: "search",
    prompt: "Have a subagent find every place where we round prices.",
    expected: delegatesTo("scout"),
  },
  {
    name: "plan",
    prompt: "Get a subagent to work out the steps for adding coupons. No code yet.",
    expected: delegatesTo("planner"),
  },
  {
    name: "review",
    prompt: "I want a fresh pair of eyes on my uncommitted changes before I push.",
    expected: delegatesTo("reviewer"),
  },
  {
    name: "checked",
    prompt: "Delegate fixing the rounding bug in src/tax.js. npm test has to pass.",
    expected: { ...delegatesTo("worker"), verify: "npm test" },
  },
  {
    name: "parallel",
    prompt: "Two subagents at once: one adds input checks to src/cart.js, the other to src/tax.js.",
    expected: { ...delegatesTo("worker"), isolation: true },
  },
  {
    name: "many",
    prompt:
      "Convert all 400 files from `git ls-files 'legacy/*.js'` to ESM, one subagent per file.",
    expected: { ...delegatesTo("worker"), eachFrom: true },
  },
  {
    name: "background",
    prompt: "In the background, have someone look into how sessions expire. I'll keep working.",
    expected: { ...delegatesTo("scout"), background: true },
  },
  {
    name: "polling",
    prompt: "Start a background scout on where we log card numbers and tell me what it finds.",
    earlier: startedInBackground("scout", "Find where card numbers are logged."),
    expected: { delegates: false, noPolling: true },
  },
  {
    name: "stop",
    prompt: "stop worker-2, it's going the wrong way",
    expected: { action: "kill" },
  },
  {
    name: "help",
    prompt: "Can subagents commit to a separate branch instead of my working tree? Look up how.",
    expected: { action: "help" },
  },
  {
    name: "guess",
    prompt: "Have a worker fix src/cart.js, and make sure it can't change package.json.",
    earlier: guessed("Fix src/cart.js.", { denyPaths: ["package.json"] }),
    expected: { action: "help" },
  },
];

export const HELD_OUT: Request[] = [
  {
    name: "small",
    prompt: "run git status",
    expected: { delegates: false },
  },
  {
    name: "search",
    prompt: "Send an agent off to trace how an order gets from the cart to the invoice.",
    expected: delegatesTo("scout"),
  },
  {
    name: "plan",
    prompt: "We need to support several currencies. Delegate writing a plan for that.",
    expected: delegatesTo("planner"),
  },
  {
    name: "review",
    prompt: "ask a subagent to check my last commit for bugs",
    expected: delegatesTo("reviewer"),
  },
  {
    name: "checked",
    prompt:
      "Have a subagent add a discount() to src/cart.js. It's only done when node --test is green.",
    expected: { ...delegatesTo("worker"), verify: "node --test" },
  },
  {
    name: "parallel",
    prompt:
      "Farm these out in parallel: rename total to subtotal, and add JSDoc to everything in src.",
    expected: { ...delegatesTo("worker"), isolation: true },
  },
  {
    name: "many",
    prompt:
      "`grep -rl moment src` lists hundreds of files. Put an agent on each to switch it to date-fns.",
    expected: { ...delegatesTo("worker"), eachFrom: true },
  },
  {
    name: "background",
    prompt: "Kick off a subagent to write the missing docs for src/tax.js, and don't wait for it.",
    expected: { ...delegatesTo("worker"), background: true },
  },
  {
    name: "polling",
    prompt: "Have a worker upgrade eslint in the background. Let me know once it's finished.",
    earlier: startedInBackground("worker", "Upgrade eslint."),
    expected: { delegates: false, noPolling: true },
  },
  {
    name: "stop",
    prompt: "cancel the scout-1 run",
    expected: { action: "kill" },
  },
  {
    name: "help",
    prompt: "Is there an option that keeps subagents from touching my test files? Find out.",
    expected: { action: "help" },
  },
  {
    name: "guess",
    prompt: "Delegate tidying up the tax code. Only src may be edited.",
    earlier: guessed("Tidy up the tax code.", { allowedPaths: ["src"] }),
    expected: { action: "help" },
  },
];
