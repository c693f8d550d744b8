// Whether a run's commands need the sandbox, and can have it.

import { realpathSync } from "node:fs";
import { isFolder, isWithin, repositoryAbove } from "../config/paths.ts";
import { sandboxPrefix } from "../process/sandbox.ts";
import { system } from "../process/system.ts";
import type { Detour } from "../protocol/child-config.ts";
import { inCheckout } from "../protocol/detours.ts";
import { type Note, note } from "../protocol/notes.ts";
import { isReadOnly } from "../protocol/permissions.ts";
import { permitsTool, SHELLS } from "../protocol/tool-policy.ts";
import { Refusal } from "../util/errors.ts";
import type { Plan, PlanningContext } from "./plan.ts";

export interface SandboxChoice {
  /** The words to put before each of its commands. Its own checkout, if it has one, stays writable. */
  prefix?(checkout: string | undefined): string[];
  /** What its commands write succeeds, and is thrown away. */
  discardsWrites: boolean;
  notes: Note[];
}

type SandboxNeed = Pick<
  Plan,
  "role" | "tools" | "permissions" | "cwd" | "isIsolated" | "setup" | "verify"
>;

export async function chooseSandbox(
  need: SandboxNeed,
  context: PlanningContext,
): Promise<SandboxChoice> {
  const { role, permissions, cwd, isIsolated } = need;
  const { host, drivers, sandbox } = context;
  const readOnly = isReadOnly(permissions);
  if (!runsCommands(need, context) || !(readOnly || isIsolated))
    return { discardsWrites: false, notes: [] };

  const { cannot, hasOwnSandbox } = drivers.abilities(role);
  const unreachable = cannot.beSandboxed && `the agent ${cannot.beSandboxed}`;
  // Any sandbox can forbid writes, but only bubblewrap can redirect a writer's to its checkout.
  const problem = unreachable || (await (readOnly ? sandbox.problem() : sandbox.bindProblem()));
  if (problem && permissions.requiresSandbox)
    throw new Refusal(`${role.name} requires a sandbox, and has none: ${problem}.`);
  if (problem) {
    const risk = isIsolated ? "change the real tree by its absolute path" : "write to the project";
    return {
      discardsWrites: isIsolated && readOnly,
      notes: [note("unenforced", `No sandbox (${problem}), so its commands could ${risk}.`)],
    };
  }
  if (!readOnly) return { discardsWrites: false, notes: [] };
  if (hasOwnSandbox && system().sandbox === "sandbox-exec") {
    throw new Refusal(
      `${role.name} cannot be read-only on macOS: it runs its commands in a sandbox of its own, and sandbox-exec cannot nest. Use a role without readOnly, with "isolation": "worktree" and "apply": false to keep its changes out of the tree.`,
    );
  }

  const guarded = permissions.guardedFolders.filter(isFolder);
  if (!isIsolated) {
    const throwaway = await sandbox.throwawayPrefix(guarded);
    const prefix = throwaway ?? sandboxPrefix(guarded);
    return { prefix: () => prefix, discardsWrites: throwaway !== undefined, notes: [] };
  }

  // Where bubblewrap shows the checkout in place of its repository, only the others need a guard.
  const exposed = (await sandbox.bindProblem())
    ? guarded
    : outsideRepositoryOf(cwd, guarded, host.detours);
  const prefix = (writable: string | undefined): string[] =>
    sandboxPrefix(exposed.filter(isFolder), { writable });
  return { prefix: exposed.length > 0 ? prefix : undefined, discardsWrites: true, notes: [] };
}

function runsCommands(
  { role, tools, setup, verify }: SandboxNeed,
  { drivers }: PlanningContext,
): boolean {
  return (
    drivers.abilities(role).bringsOwnTools ||
    setup.length + verify.length > 0 ||
    SHELLS.some((shell) => permitsTool(tools.policy, shell)) ||
    // A diff starts the repository's clean filters.
    role.autoContext.includes("gitDiff")
  );
}

function outsideRepositoryOf(cwd: string, folders: string[], detours: Detour[]): string[] {
  const root = repositoryAbove(realpathSync(cwd)) ?? cwd;
  return folders.filter((folder) => !isWithin(root, inCheckout(realpathSync(folder), detours)));
}
