// Whether what is in a checkout can be merged into the user's tree.

import { conflictMessage } from "../../briefing/prompt.ts";
import { shownName } from "../../git/git.ts";
import { listSome } from "../../text/format.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import type { Check, Objection } from "./check.ts";

export const checkDrift: Check = ({ work }) => {
  const drift = work.workspace.isolated?.keeper.drift;
  return drift && { message: drift.remedy, error: drift.cause };
};

export const checkConflicts: Check = ({ work }) => conflictOf(work.workspace);

export function conflictOf({ isolated }: Workspace): Objection | undefined {
  const files = isolated?.conflicts.map(shownName) ?? [];
  if (files.length === 0) return undefined;
  const branch = isolated?.branchName;
  const [place, kind] = branch ? [`the branch ${branch}`, "branch"] : ["the working tree", "tree"];
  return {
    message: conflictMessage(files),
    error: `Its changes conflict with ${place} in ${listSome(files, 20)}. The ${kind} is untouched.`,
  };
}
