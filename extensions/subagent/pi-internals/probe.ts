// The one check of what this folder relies on. Each problem names pi's version and what is missing.

import { type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { Failure } from "../util/errors.ts";
import { missingForModels } from "./model-runtime.ts";
import { missingOfRunner } from "./runner.ts";
import { missingForDialogs } from "./screen.ts";
import { missingForHistory, missingForPrompt } from "./session.ts";
import { missingForPaths } from "./tool-paths.ts";

interface Internal {
  name: string;
  /** What does not work without it, as a clause. */
  loss: string;
  workaround?: string;
  missing(ctx: ExtensionContext): string[] | Promise<string[]>;
}

const INTERNALS = {
  gates: {
    name: "the permission gates",
    loss: "subagents do not run",
    workaround:
      'set "parentGates": false in the subagent settings.json to run them without your gates',
    missing: (ctx) => [...missingOfRunner(ctx), ...missingForDialogs(ctx)],
  },
  tools: {
    name: "the tools",
    loss: "setup, verify and shared tools do not run",
    missing: missingOfRunner,
  },
  models: {
    name: "the model requests",
    loss: "a child cannot use your models",
    missing: missingForModels,
  },
  history: {
    name: "the session history",
    loss: "forks, follow-ups and retries do not run",
    missing: missingForHistory,
  },
  paths: {
    name: "the file paths",
    loss: "a child cannot work in a checkout or in another folder",
    missing: missingForPaths,
  },
  prompt: {
    name: "the first prompt",
    loss: "one that directly follows --coordinator is not awaited",
    missing: missingForPrompt,
  },
} satisfies Record<string, Internal>;

export type Need = keyof typeof INTERNALS;

export const ALL_NEEDS = Object.keys(INTERNALS) as Need[];

/** Resolves to a problem for each of these needs that this pi does not meet. */
export async function probe(ctx: ExtensionContext, needs: readonly Need[]): Promise<string[]> {
  const problems: string[] = [];
  for (const need of needs) {
    const { name, loss, workaround, missing }: Internal = INTERNALS[need];
    const parts = await missing(ctx);
    if (parts.length === 0) continue;
    const remedy = workaround ? `Update pi-delegate, or ${workaround}` : "Update pi-delegate";
    problems.push(
      `pi-delegate cannot reach ${name} of this pi (${VERSION}), so ${loss}. ${remedy}. Missing: ${parts.join(", ")}.`,
    );
  }
  return problems;
}

export async function requireInternals(ctx: ExtensionContext, ...needs: Need[]): Promise<void> {
  const [problem] = await probe(ctx, needs);
  if (problem) throw new Failure("ERR_DELEGATE_PI", problem);
}

/** For a caller that has found a need unmet, and has to say why. */
export async function failureOf(ctx: ExtensionContext, need: Need): Promise<Failure> {
  return new Failure("ERR_DELEGATE_PI", (await probe(ctx, [need])).join(" "));
}
