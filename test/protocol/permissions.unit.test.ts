import { expect, test } from "vitest";
import {
  canWrite,
  narrow,
  objectionToLanding,
  type Permissions,
  UNRESTRICTED,
} from "../../extensions/subagent/protocol/permissions.ts";
import { type Random, seededRandom } from "../rig/random.ts";

const FOLDERS = ["/a", "/b", "/c"];

const randomPermissions = ({ pick, below }: Random): Permissions => ({
  writeScope: pick(["nowhere", "checkout", "anywhere", "anywhere"] as const),
  hasWritingTools: below(4) > 0,
  requiresSandbox: below(4) === 0,
  guardedFolders: FOLDERS.filter(() => below(4) === 0),
});

function allowedBy(permissions: Permissions): string[] {
  const deeds = {
    write: canWrite(permissions),
    "write to the real tree": permissions.writeScope === "anywhere",
    "land its own changes": !objectionToLanding(permissions, { areOwn: true }),
    "land any changes": !objectionToLanding(permissions, { areOwn: false }),
    "run without a sandbox": !permissions.requiresSandbox,
  };
  return [
    ...Object.entries(deeds).flatMap(([deed, isAllowed]) => (isAllowed ? deed : [])),
    ...FOLDERS.filter((folder) => !permissions.guardedFolders.includes(folder)),
  ];
}

test("at any depth, a run may do exactly what both its caller and its role allow", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seededRandom(seed);
    let caller = UNRESTRICTED;
    for (let depth = 0; depth < 4; depth++) {
      const own = randomPermissions(random);
      const run = narrow(caller, own);
      const inBoth = allowedBy(caller).filter((deed) => allowedBy(own).includes(deed));
      expect(allowedBy(run), `seed ${seed}, depth ${depth}`).toEqual(inBoth);
      // They reach a nested pi as JSON.
      caller = JSON.parse(JSON.stringify(run));
    }
  }
});
