// Whether a child has left the protected paths alone.

import { join } from "node:path";
import { protectedPathsMessage } from "../../briefing/acceptance.ts";
import { shownName } from "../../git/git.ts";
import { listPaths } from "../../landing/conditions.ts";
import type { Check } from "./check.ts";

export const checkProtected: Check = async ({ work: { run, workspace } }) => {
  const { acceptance } = workspace.isolated ?? {};
  const changes = (await acceptance?.protectedChanges()) ?? [];
  if (changes.length === 0) return undefined;

  // git cannot bring back what the user had not committed.
  const originals = join(run.dir, "protected");
  await acceptance?.writeOriginals(changes, originals);
  const paths = changes.map(({ name, before }) => ({ path: shownName(name), isNew: !before }));
  return {
    message: protectedPathsMessage(paths, originals),
    error: `It changed what is protected: ${listPaths(changes)}. Nothing has landed.`,
  };
};
