// How much of a prompt came from the cache, by the counters that the server sends with each reply.
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SubagentRequest } from "../extensions/subagent/planning/request.ts";

export interface CacheCase {
  name: string;
  /** What the main model is asked before the call. */
  opening?: string;
  request: SubagentRequest;
}

export interface CacheUse {
  cached: number;
  prompt: number;
}

const task = "Without using a tool, say what 2 + 2 is.";

const siblings = {
  agent: "scout",
  task: task.replace("2 + 2", "{item}"),
  each: ["1 + 2", "3 + 4", "5 + 6"],
};

export const CACHE_CASES: CacheCase[] = [
  {
    name: "fork",
    opening: "Without using a tool, say hello.",
    request: { agent: "scout", task, fork: true },
  },
  { name: "siblings", request: siblings },
  { name: "isolated", request: { ...siblings, agent: "worker", isolation: "worktree" } },
  { name: "retry", request: { agent: "scout", task, verify: "false", retries: 1 } },
];

/** For the request that follows the last message to a run: its task, or else an objection. */
export function cacheUse(messages: AgentMessage[]): CacheUse | undefined {
  const reply = messages
    .slice(messages.findLastIndex(({ role }) => role === "user") + 1)
    .find((message) => message.role === "assistant");
  if (!reply?.usage.totalTokens) return undefined;

  const { input, cacheRead, cacheWrite } = reply.usage;
  return { cached: cacheRead, prompt: input + cacheRead + cacheWrite };
}

export function describeCacheUse(use: CacheUse | undefined): string {
  if (!use) return "no counters";
  return `${use.cached} of ${use.prompt} tokens (${Math.round((100 * use.cached) / use.prompt)}%)`;
}
