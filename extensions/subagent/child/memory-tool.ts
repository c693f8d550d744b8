import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { MEMORY_TOOL } from "../protocol/tool-policy.ts";
import { limitLength } from "./text-limit.ts";

export function registerMemoryTool(pi: ExtensionAPI, file: string): void {
  pi.registerTool({
    name: MEMORY_TOOL,
    label: "Remember",
    description:
      "Save one short note for later runs of your role: a lasting fact, never progress on this task.",
    parameters: Type.Object({ note: Type.String({ minLength: 1 }) }),
    async execute(_id, { note }) {
      limitLength("The note", note, 2000);
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      // One write in append mode, so parallel runs cannot overwrite each other. The line break
      // comes first because a file that someone edited may not end in one.
      appendFileSync(file, `\n- ${note.trim().replace(/\s*\n\s*/g, " ")}`, { mode: 0o600 });
      return { content: [{ type: "text", text: "Saved." }], details: {} };
    },
  });
}
