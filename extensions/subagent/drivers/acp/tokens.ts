import type { Usage } from "@earendil-works/pi-ai";
import { z } from "zod";
import { noUsage } from "../../protocol/usage.ts";

const tokens = z.number().nonnegative().catch(0);

/** Not yet in ACP's stable schema, though agents send it. */
const withUsage = z.object({
  usage: z.object({
    inputTokens: tokens,
    outputTokens: tokens,
    cachedReadTokens: tokens,
    cachedWriteTokens: tokens,
    totalTokens: tokens,
  }),
});

/** The tokens that the response to a prompt reports, without a cost. */
export function tokensOf(response: unknown): Usage | undefined {
  const usage = withUsage.safeParse(response).data?.usage;
  if (!usage) return undefined;

  const counts = {
    input: usage.inputTokens,
    output: usage.outputTokens,
    cacheRead: usage.cachedReadTokens,
    cacheWrite: usage.cachedWriteTokens,
  };
  const sum = Object.values(counts).reduce((total, count) => total + count);
  return { ...noUsage(), ...counts, totalTokens: usage.totalTokens || sum };
}
