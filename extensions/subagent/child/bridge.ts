// The extension that runs inside every pi child. It waits for one task, and shapes the session
// around it.

import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { waitForMcpServers } from "../host/mcp.ts";
import { requireInternals } from "../pi-internals/probe.ts";
import { seedHistory } from "../pi-internals/session.ts";
import { Channel, type Port } from "../protocol/channel.ts";
import {
  type ChildConfig,
  type Inheritance,
  SLOT_VARIABLE,
  type ToolConfig,
} from "../protocol/child-config.ts";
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
import { runCheck, runRemoteCheck } from "./check.ts";
import { keepParentPrefix } from "./fork.ts";
import { muteCopies, ParentGates } from "./gates.ts";
import { registerMemoryTool } from "./memory-tool.ts";
import { reportMissingTools } from "./missing-tools.ts";
import { adoptModel } from "./model.ts";
import { replacePersona } from "./persona.ts";
import { registerQuestionTool } from "./question-tool.ts";
import { AGAIN, connectOverIpc, type ParentPort, renew } from "./renewal.ts";
import { watchForRepeats } from "./repeats.ts";
import { checkReplacedTools } from "./replaced-tools.ts";
import { registerSharedTools } from "./shared-tools.ts";
import { dropOuterPrefix } from "./shell.ts";
import { Steering } from "./steering.ts";
import { registerSubmitTool } from "./submit-tool.ts";
import { ToolLocation } from "./tool-location.ts";
import { ToolRules } from "./tools.ts";
import { askBeforeEachTurn, manageCompactions, Warning } from "./turns.ts";
import { registerStandIn, warmUp } from "./warm-up.ts";

export interface BridgeOptions {
  /** Opens the port to the parent. */
  connect?(): Port;
  /** Called for a task that may delegate. */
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
  port: ParentPort,
  inherit: BridgeOptions["inherit"],
): void {
  const gotTask = new AbortController();
  const warning = new Warning();
  // These two exist before the task is set up, as their requests can arrive meanwhile.
  const steering = new Steering(pi);
  const tools = new ToolRules(pi);

  const take = ({ slot }: ToolConfig): void => {
    gotTask.abort();
    port.setVariable?.(SLOT_VARIABLE, String(slot));
  };

  const start = async (config: ChildConfig): Promise<void> => {
    take(config);
    const { nesting, origin, cwd, detours, sharedTools } = config;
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
    if (config.history.length > 0) {
      await requireInternals(ctx, "history");
      await seedHistory(ctx, config.history, SERVE_COMMAND);
    }
    await adoptModel(pi, ctx, config, parent);
    await equip(pi, ctx, config, parent, tools);
    reportMissingTools(pi, config.tools, parent);

    if (config.fork) keepParentPrefix(pi, config.history);
    else replacePersona(pi, config);

    if (config.asksToProceed) askBeforeEachTurn(pi, parent);
    watchForRepeats(pi, config.maxRepeats, steering);
    manageCompactions(pi);
    pi.on("context_with_system", ({ messages }) => ({
      messages: warning.addTo(withoutResumes(messages)),
    }));

    if (config.prompt) pi.sendUserMessage(config.prompt);
    else
      pi.sendMessage(
        { customType: RESUME_TYPE, content: "", display: false },
        { triggerTurn: true },
      );
  };

  const check = async ({
    config,
    commands,
  }: ChildRequests["check"]["input"]): Promise<CheckResult> => {
    take(config);
    await equip(pi, ctx, config, parent, tools);
    return config.isRemoteCheck
      ? runRemoteCheck(ctx, commands, parent)
      : runCheck(pi, ctx, commands);
  };

  const parent: ToParent = new Channel<ParentRequests, ChildRequests>(port, {
    start,
    check,
    warn: (text) => warning.set(text),
    warm: () => warmUp(ctx, gotTask.signal),
    renew: () => renew(ctx, port),
    steer: (steer) => steering.add(steer),
    restrict: (only) => tools.restrict(only),
  });
}

async function equip(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  config: ToolConfig,
  parent: ToParent,
  rules: ToolRules,
): Promise<void> {
  // A role that loads `builtin:mcp` itself has servers of its own to wait for.
  await waitForMcpServers(pi, ctx, {
    patterns: config.tools.allow ?? [],
    since: Date.now(),
    hasPrompted: false,
  });

  registerSharedTools(pi, config.sharedTools, parent);
  if (config.memoryFile) registerMemoryTool(pi, config.memoryFile);
  if (permitsTool(config.tools, QUESTION_TOOL)) registerQuestionTool(pi);

  if (config.answerSchema) registerSubmitTool(pi, config.answerSchema);

  const { shellCommandPrefix = "" } = pi.getSettings();
  const location = new ToolLocation(config, ctx.cwd, shellCommandPrefix);
  if (location.isAway || config.detours.length > 0) await requireInternals(ctx, "paths");
  await checkReplacedTools(pi, ctx, config, location);
  if (config.sandbox && shellCommandPrefix) dropOuterPrefix(pi, ctx);

  if (config.origin.gates) muteCopies(ctx, config.origin);
  rules.enforce(
    config,
    location,
    config.origin.gates ? new ParentGates(parent, location) : undefined,
  );
}
