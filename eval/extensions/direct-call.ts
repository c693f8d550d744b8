// Loaded into pi to make a `subagent` call that the main model has no part in.
import { writeFileSync } from "node:fs";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { RunResult } from "../../extensions/subagent/protocol/result.ts";
import { followTranscript } from "../../extensions/subagent/store/transcript.ts";

export interface FinishedRun extends RunResult {
  messages: AgentMessage[];
}

export default function directCall(pi: ExtensionAPI): void {
  // No limit holds for the main model, so it gets one reply and runs nothing. A child's calls pass
  // the same hook, but only later.
  let hasBegun = false;
  pi.on("tool_call", () => (hasBegun ? undefined : { block: true, terminate: true }));
  pi.on("tool_execution_end", (_event, ctx) => (hasBegun ? undefined : ctx.abort()));

  pi.registerCommand("direct-call", {
    async handler(line) {
      hasBegun = true;
      const { request, file } = JSON.parse(line);
      const reply = new Promise((resolve) => pi.events.on("subagent:run:eval", resolve));
      pi.events.emit("subagent:run", { id: "eval", request });
      const { results = [], error } = (await reply) as { results?: RunResult[]; error?: string };

      // The transcripts are deleted when pi quits.
      const runs = results.map(
        (result): FinishedRun => ({
          ...result,
          messages: followTranscript(result.transcriptPath)(),
        }),
      );
      writeFileSync(file, JSON.stringify({ runs, error }, null, 2));
    },
  });
}
