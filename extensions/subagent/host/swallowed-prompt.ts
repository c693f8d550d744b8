// pi takes the word after an extension's flag for its value, even if the flag has none. So it
// drops the prompt of `pi --coordinator "do this"`.

import type { Args, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { promptAndWait } from "../pi-internals/session.ts";

export function rescuePromptAfter(flag: string, pi: ExtensionAPI, flags: Args): void {
  const prompt = flags.unknownFlags.get(flag);
  // `--flag=true` is no prompt.
  if (typeof prompt !== "string" || !prompt || !process.argv.includes(`--${flag}`)) return;

  let isFirstStart = false;
  let joinsNextInput = false;
  // A new or resumed session loads this again.
  pi.on("session_start", ({ reason }) => {
    isFirstStart = reason === "startup";
  });
  // This follows every extension's session_start, so that their gates are armed.
  pi.on("resources_discover", async (_event, { mode }) => {
    if (!isFirstStart || mode === "rpc") return;
    isFirstStart = false;

    const hasPipedText = mode !== "tui" && process.stdin.bytesRead > 0;
    joinsNextInput = hasPipedText || flags.fileArgs.length > 0;
    if (joinsNextInput) return;

    if (mode === "tui") pi.sendUserMessage(prompt, { expandPromptTemplates: true });
    // Without a screen, pi exits as soon as it has started.
    else if (!(await promptAndWait(pi, prompt))) process.exitCode = 1;
  });
  // pi makes one message of piped text, files and the prompt.
  pi.on("input", ({ text }) => {
    if (!joinsNextInput) return undefined;
    joinsNextInput = false;
    return { action: "transform", text: `${text}\n${prompt}` };
  });
}
