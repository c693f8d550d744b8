// The extension that runs inside every pi child. It waits for one job, and shapes the session
// around it.

import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { seedHistory } from "../host/internals.ts";
import { waitForMcpServers } from "../host/mcp.ts";
import { Channel, type Port } from "../protocol/channel.ts";
import { type Inheritance, type Job, SLOT_VARIABLE, type Toolwork } from "../protocol/job.ts";
import {
  type CheckResult,
  type ChildRequests,
  type ParentRequests,
  RENEWED_TYPE,
  RESUME_TYPE,
  SERVE_COMMAND,
  type ToParent,
  withoutResumes,
} from "../protocol/requests.ts";
import { permitsTool, QUESTION_TOOL } from "../protocol/tool-policy.ts";
import { runCheck } from "./check.ts";
import { keepParentPrefix } from "./fork.ts";
import { muteCopies, ParentGates } from "./gates.ts";
import { registerMemoryTool } from "./memory-tool.ts";
import { reportMissingTools } from "./missing-tools.ts";
import { adoptModel } from "./model.ts";
import { replacePersona } from "./persona.ts";
import { Place } from "./place.ts";
import { registerQuestionTool } from "./question-tool.ts";
import { AGAIN, connectOverIpc, type Line, renew } from "./renewal.ts";
import { checkReplacedTools } from "./replaced-tools.ts";
import { registerSharedTools } from "./shared-tools.ts";
import { dropOuterPrefix } from "./shell.ts";
import { Steering } from "./steering.ts";
import { registerSubmitTool } from "./submit-tool.ts";
import { ToolRules } from "./tools.ts";
import { askBeforeEachTurn, manageCompactions, Warning } from "./turns.ts";
import { registerStandIn, warmUp } from "./warm-up.ts";

export interface BridgeOptions {
  /** Opens the line to the parent. */
  connect?(): Port;
  /** Called for a job that may delegate. */
  inherit?(inheritance: Inheritance): void;
}

export default function bridge(pi: ExtensionAPI, options: BridgeOptions = {}): void {
  registerStandIn(pi);
  pi.registerCommand(SERVE_COMMAND, {
    handler: (argument, ctx) => {
      const isFirst = argument !== AGAIN;
      serve(pi, ctx, options.connect?.() ?? connectOverIpc(isFirst), options.inherit);
      if (!isFirst) pi.appendEntry(RENEWED_TYPE);
      // pi exits when this handler returns. The parent ends the process once it has the result.
      return new Promise(() => {});
    },
  });
}

function serve(
  pi: ExtensionAPI,
  ctx: ExtensionCommandContext,
  line: Line,
  inherit: BridgeOptions["inherit"],
): void {
  const gotJob = new AbortController();
  const warning = new Warning();
  // These two exist before the job is set up, as their requests can arrive meanwhile.
  const steering = new Steering(pi);
  const tools = new ToolRules(pi);

  const take = ({ slot }: Toolwork): void => {
    gotJob.abort();
    line.setVariable?.(SLOT_VARIABLE, String(slot));
  };

  const start = async (job: Job): Promise<void> => {
    take(job);
    const { nesting, origin, cwd, detours, sharedTools } = job;
    if (nesting)
      inherit?.({
        ...nesting,
        origin,
        cwd,
        detours,
        sharedTools,
        parent,
        tools: () => tools.policy,
        restricted: tools.restricted,
        takeSteering: (signal) => steering.takeNext(signal),
      });
    if (job.history.length > 0) await seedHistory(ctx, job.history, SERVE_COMMAND);
    await adoptModel(pi, ctx, job, parent);
    await equip(pi, ctx, job, parent, tools);
    reportMissingTools(pi, job.tools, parent);

    if (job.fork) keepParentPrefix(pi, job.history);
    else replacePersona(pi, job);

    if (job.asksToProceed) askBeforeEachTurn(pi, parent);
    manageCompactions(pi);
    pi.on("context_with_system", ({ messages }) => ({
      messages: warning.addTo(withoutResumes(messages)),
    }));

    if (job.prompt) pi.sendUserMessage(job.prompt);
    else
      pi.sendMessage(
        { customType: RESUME_TYPE, content: "", display: false },
        { triggerTurn: true },
      );
  };

  const check = async ({
    job,
    commands,
  }: ChildRequests["check"]["input"]): Promise<CheckResult> => {
    take(job);
    await equip(pi, ctx, job, parent, tools);
    return runCheck(pi, ctx, commands);
  };

  const parent: ToParent = new Channel<ParentRequests, ChildRequests>(line, {
    start,
    check,
    warn: (text) => warning.set(text),
    warm: () => warmUp(ctx, gotJob.signal),
    renew: () => renew(ctx, line),
    steer: (steer) => steering.add(steer),
    restrict: (only) => tools.restrict(only),
  });
}

async function equip(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  job: Toolwork,
  parent: ToParent,
  rules: ToolRules,
): Promise<void> {
  // For the servers of a role that loads `builtin:mcp` itself.
  await waitForMcpServers(pi, ctx, {
    patterns: job.tools.allow ?? [],
    since: Date.now(),
    hasPrompted: false,
  });

  registerSharedTools(pi, job.sharedTools, parent);
  if (job.memoryFile) registerMemoryTool(pi, job.memoryFile);
  if (permitsTool(job.tools, QUESTION_TOOL)) registerQuestionTool(pi);

  if (job.answerSchema) registerSubmitTool(pi, job.answerSchema);

  const { shellCommandPrefix = "" } = pi.getSettings();
  const place = new Place(job, ctx.cwd, shellCommandPrefix);
  await checkReplacedTools(pi, ctx, job, place);
  if (job.sandbox && shellCommandPrefix) dropOuterPrefix(pi, ctx);

  if (job.origin.gates) muteCopies(ctx, job.origin);
  rules.enforce(job, place, job.origin.gates ? new ParentGates(parent, place) : undefined);
}
