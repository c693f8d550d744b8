import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { QUESTION_TOOL } from "../protocol/tool-policy.ts";
import { limitLength } from "./text-limit.ts";
import { endRound } from "./turns.ts";

export function registerQuestionTool(pi: ExtensionAPI): void {
  const asked: { question: string; options?: string[] }[] = [];

  /** Runs at the end of the turn, so that the turn's other calls have their results in the history. */
  const handOver = (_event: unknown, ctx: ExtensionContext): Promise<void> => {
    const question = asked.map((item) => item.question).join("\n\n");
    return endRound(
      pi,
      { type: "question", question, options: asked.flatMap(({ options = [] }) => options) },
      ctx,
    );
  };

  pi.registerTool({
    name: QUESTION_TOOL,
    label: "Ask parent",
    description:
      "Ask the agent that gave you the task for a decision that you cannot go on without. Your work pauses, and the answer is the next message.",
    parameters: Type.Object({
      question: Type.String({ minLength: 1, description: "With the facts needed to decide" }),
      options: Type.Optional(Type.Array(Type.String(), { maxItems: 10 })),
    }),
    async execute(_id, input) {
      limitLength("The question", input.question, 4000);
      for (const option of input.options ?? []) limitLength("An option", option, 500);
      if (asked.push(input) === 1) pi.on("turn_end", handOver);
      return {
        content: [{ type: "text", text: "Asked. The answer is the next message." }],
        details: {},
      };
    },
  });
}
