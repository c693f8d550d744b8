// With extensions, only the child can tell which of a role's tools exist.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { note } from "../protocol/notes.ts";
import type { ToParent } from "../protocol/requests.ts";
import {
  matchesTool,
  permitsTool,
  QUESTION_TOOL,
  SUBMIT_TOOL,
  type ToolPolicy,
} from "../protocol/tool-policy.ts";
import { listSome } from "../text/format.ts";
import { notify } from "./notices.ts";
import { isOurs } from "./own-tools.ts";

const MOST_NAMED = 8;

export function reportMissingTools(
  pi: ExtensionAPI,
  { allow = [], deny }: ToolPolicy,
  parent: ToParent,
): void {
  // The check waits for the run to start, as an extension may register its tools only then.
  const stopListening = pi.on("agent_start", async (_event, ctx) => {
    stopListening();
    const names = pi.getAllTools().map(({ name }) => name);
    // Our own tools do no work, and two of them are there only when the run calls for them.
    const needed = allow
      .filter((pattern) => ![QUESTION_TOOL, SUBMIT_TOOL].includes(pattern) && !isOurs(pi, pattern))
      .filter((pattern) => !matchesTool(deny, pattern));

    for (const pattern of needed) {
      if (names.some((name) => matchesTool([pattern], name))) continue;
      const text = `The role lists the tool "${pattern}", which none of its extensions provides.`;
      notify(pi, { type: "note", note: note("setup", text) });
    }

    const canWork = names.some((name) => permitsTool({ allow, deny }, name) && !isOurs(pi, name));
    if (canWork || needed.length === 0) return;
    // A model without its tools makes up an answer.
    const cause = `The role cannot run: it would get none of its tools (${listSome(needed, MOST_NAMED)}). Its extensions do not provide them, or they are denied to it.`;
    await parent.request("giveUp", cause).finally(() => ctx.abort());
  });
}
