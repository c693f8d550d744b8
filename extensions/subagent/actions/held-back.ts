import type { ChangeSet } from "../landing/change-store.ts";
import { heldBack } from "../landing/conditions.ts";
import { Refusal } from "../util/errors.ts";

/** Only the user can overrule `protect` and `review`. Returns what to tell a user who does. */
export function overrule(id: string, sets: ChangeSet[], isUser: boolean): string {
  const reasons = [...new Set(sets.flatMap(heldBack))].join(", and ");
  if (!reasons) return "";
  if (isUser) return ` They were held back, as ${reasons}.`;
  throw new Refusal(
    `The changes of ${id} were not applied, as ${reasons}. Have the run mend them with send, or ask the user, who can land them with /subagents apply.`,
  );
}

/** A merge follows a file that was moved meanwhile, perhaps to where it is protected. */
export function refuseIfHeldBack(merged: ChangeSet): void {
  const reasons = heldBack(merged).join(", and ");
  if (reasons) throw new Refusal(`once they are merged, ${reasons}`);
}
