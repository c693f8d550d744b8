// Whether a session needs its engine from the start. Every start of pi runs this, so it only glances.

import { existsSync } from "node:fs";
import { namesIn, owedDir, sessionRunsDir, workspacesDir } from "../config/paths.ts";
import type { Host } from "../host/host.ts";
import { resultsInEntry } from "../protocol/result.ts";
import { isAbandonedWorkspace } from "../store/owner.ts";

export function hasUnfinishedBusiness({ conversation, depth }: Host): boolean {
  const runsDir = sessionRunsDir(conversation.id);
  const namesRunsElsewhere =
    conversation.isCopy &&
    !existsSync(runsDir) &&
    conversation.entries().some((entry) => resultsInEntry(entry).length > 0);
  try {
    const findsCrash = depth === 0 && namesIn(workspacesDir()).some(isAbandonedWorkspace);
    return namesRunsElsewhere || findsCrash || namesIn(owedDir(runsDir)).length > 0;
  } catch {
    // The engine says what cannot be read.
    return true;
  }
}
