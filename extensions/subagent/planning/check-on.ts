// Whether a run's checks go to another machine. Only the user's settings and roles can say so.

import { type Note, note } from "../protocol/notes.ts";
import { Refusal } from "../util/errors.ts";
import type { Plan, PlanningContext } from "./plan.ts";

type Need = Pick<Plan, "role" | "settings" | "permissions" | "isIsolated" | "verify">;

export function chooseCheckOn(
  { role, settings, permissions, isIsolated, verify }: Need,
  { host }: PlanningContext,
): { command: string[]; notes: Note[] } {
  const command = role.checkOn ?? settings.checkOn;
  if (command.length === 0 || verify.length === 0) return { command: [], notes: [] };
  if (!isIsolated) {
    const text = 'Checked on this machine, as checkOn needs isolation: "worktree".';
    return { command: [], notes: [note("setup", text)] };
  }

  const refusal = (reason: string): Refusal =>
    new Refusal(
      `The checks of ${role.name} cannot run elsewhere (checkOn), as ${reason}. With checkOn: [] in the role, they run here.`,
    );
  if (host.tools.replacements().some(({ tool }) => tool === "bash"))
    throw refusal("an extension has replaced bash, and they would bypass it");
  if (permissions.requiresSandbox) throw refusal("it requires a sandbox, and has none there");
  return { command, notes: [] };
}
