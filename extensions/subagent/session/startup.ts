// Whether a session needs its engine from the start. Every start of pi runs this, so it only glances.

import { existsSync } from "node:fs";
import {
  namesIn,
  owedDir,
  projectJobsDir,
  sessionRunsDir,
  unfinishedDir,
  workspacesDir,
} from "../config/paths.ts";
import type { Host } from "../host/host.ts";
import { resultsInEntry } from "../protocol/result.ts";
import { isAbandonedWorkspace } from "../store/owner.ts";

export function hasUnfinishedBusiness({ conversation, depth, projectDir }: Host): boolean {
  const runsDir = sessionRunsDir(conversation.id);
  const namesRunsElsewhere =
    conversation.isCopy &&
    !existsSync(runsDir) &&
    conversation.entries().some((entry) => resultsInEntry(entry).length > 0);
  try {
    const findsCrash = depth === 0 && namesIn(workspacesDir()).some(isAbandonedWorkspace);
    const findsJob = depth === 0 && namesIn(unfinishedDir(projectJobsDir(projectDir))).length > 0;
    return namesRunsElsewhere || findsCrash || findsJob || namesIn(owedDir(runsDir)).length > 0;
  } catch {
    // The engine says what cannot be read.
    return true;
  }
}
