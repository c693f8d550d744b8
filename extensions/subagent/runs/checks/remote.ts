// Runs `setup` and `verify` where `checkOn` says. A pi child still takes them through the gates, and
// then hands them back to be run.

import type { CheckVerdict } from "../../landing/change.ts";
import type { CommandResult } from "../../protocol/requests.ts";
import { programOf, type RemoteOutcome } from "../../remote/remote-shells.ts";
import type { Machine, RemoteReport } from "../../remote/session.ts";
import { Failure } from "../../util/errors.ts";
import type { RemoteCheck } from "../../workspace/checker.ts";
import { Attempt } from "../attempt.ts";
import { orderForCheck } from "../briefing.ts";
import type { Submission } from "./check.ts";

export async function checkRemotely(
  { work, services, order }: Omit<Submission, "parts">,
  check: RemoteCheck,
): Promise<{ verdict: CheckVerdict; report?: RemoteReport }> {
  const { plan, slot } = work;
  const launcher = { command: plan.checkOn, cwd: plan.origin.projectDir };
  const program = programOf(plan.checkOn);
  const childGone = new AbortController();
  let wasReached = false;
  let running: Promise<RemoteOutcome> | undefined;

  const onMachine = ({ name, network }: Machine): void => {
    wasReached = true;
    check.onMachine({ name: `${name} (${program})`, network });
  };
  /** `allowed` are the commands as the gates left them. */
  const runAllowed = async (
    allowed: string[],
    onOutput: (text: string) => void,
  ): Promise<CommandResult[]> => {
    running = services.remoteShells.run(launcher, {
      ...check,
      setup: allowed.slice(0, plan.setup.length),
      verify: allowed.slice(plan.setup.length),
      signal: AbortSignal.any([check.signal, childGone.signal]),
      slot,
      onMachine,
      onOutput,
    });
    const outcome = await running;
    if (outcome.kind !== "judged") throw new Failure("ERR_DELEGATE_REMOTE", outcome.cause);
    return outcome.results;
  };

  const commands = [...plan.setup, ...check.commands];
  const verdict = await new Attempt(work, services)
    .runCommands(orderForCheck(order, true), "verify", commands, check.signal, runAllowed)
    .finally(async () => {
      childGone.abort();
      await running?.catch(() => {});
    });

  const outcome = await running?.catch(() => undefined);
  if (running && !wasReached && check.hasTimedOut()) {
    const cause = `the other side (checkOn) could not be reached: ${program} gave no shell before the time was up (timeoutMs).`;
    return { verdict: { kind: "unreachable", cause } };
  }
  if (outcome?.kind === "unreachable")
    return { verdict: { kind: "unreachable", cause: outcome.cause } };
  return { verdict, report: outcome?.kind === "judged" ? outcome : undefined };
}
