// Registration only. What this file imports is loaded at every start of pi, so it stays small.

import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { EngineOptions } from "./engine/engine.ts";
import { Host } from "./host/host.ts";
import { rescuePromptAfter } from "./host/swallowed-prompt.ts";
import { mendSubagentArguments } from "./planning/arguments.ts";
import { subagentParameters } from "./planning/request.ts";
import { watchCalls } from "./prestart/watch-calls.ts";
import { POST_ENTRY, RESULT_MESSAGE } from "./protocol/result.ts";
import { type Factory, runningVersion } from "./session/reload.ts";
import { Session } from "./session/session.ts";
import { isRecord } from "./text/calls.ts";
import { messageOf } from "./text/format.ts";
import { mendControlArguments } from "./tools/control-arguments.ts";
import {
  SUBAGENT_DESCRIPTION,
  SUBAGENTS_DESCRIPTION,
  subagentOutput,
  subagentsParameters,
} from "./tools/declarations.ts";
import {
  DETACH_KEY,
  RUNS_KEY,
  renderControlCall,
  renderPost,
  renderPush,
  renderResult,
  renderSubagentCall,
} from "./ui/renderers.ts";
import { traced } from "./util/debug.ts";

const OLDEST_PI = "1.9.1";

export default function piDelegate(pi: ExtensionAPI, options?: EngineOptions): void {
  if (VERSION.localeCompare(OLDEST_PI, "en", { numeric: true }) >= 0) {
    (runningVersion() ?? factoryWith(options))(pi);
    return;
  }

  const message = `pi-delegate is off: it needs pi ${OLDEST_PI} or newer, and this is ${VERSION}. Run "pi update".`;
  pi.on("session_start", (_event, ctx) =>
    ctx.hasUI ? ctx.ui.notify(message, "warning") : console.error(message),
  );
}

function factoryWith(options: EngineOptions | undefined): Factory {
  return (pi) => register(pi, new Session(new Host(pi), options), options);
}

export function register(pi: ExtensionAPI, session: Session, options?: EngineOptions): void {
  registerTools(pi, session);
  registerControls(pi, session);
  followSession(pi, session, factoryWith(options));
  followTurns(pi, session);
  watchCalls(pi, session);
  rescuePromptAfter("coordinator", pi, session.host.flags);
}

function registerTools(pi: ExtensionAPI, session: Session): void {
  pi.registerTool({
    name: "subagent",
    label: "Subagent",
    description: SUBAGENT_DESCRIPTION,
    parameters: subagentParameters,
    outputSchema: subagentOutput,
    prepareLoadout: () => ({
      descriptions: { subagent: `${SUBAGENT_DESCRIPTION}\n${session.roleList}` },
    }),
    prepareArguments: mendSubagentArguments,
    renderCall: renderSubagentCall,
    renderResult,
    async execute(id, request, signal, onUpdate) {
      const { runtime, engine } = await session.load();
      return traced("tool subagent", () =>
        runtime.executeSubagent(engine, request, { id, signal, onUpdate }),
      );
    },
  });
  pi.registerTool({
    name: "subagents",
    label: "Subagents",
    description: SUBAGENTS_DESCRIPTION,
    parameters: subagentsParameters,
    prepareArguments: mendControlArguments,
    renderCall: renderControlCall,
    renderResult,
    async execute(id, request, signal, onUpdate) {
      const { runtime, engine } = await session.load();
      return traced("tool subagents", () =>
        runtime.executeControl(engine, request, { id, signal, onUpdate }),
      );
    },
  });
  pi.registerMessageRenderer(RESULT_MESSAGE, renderPush);
}

function registerControls(pi: ExtensionAPI, session: Session): void {
  const runCommand = async (line: string, ctx: ExtensionContext): Promise<void> => {
    session.host.attach(ctx);
    const { runtime, engine } = await session.load().catch((error) => {
      // pi prints the error and exits with 0, so a job that never ran would pass in CI.
      if (!ctx.hasUI) process.exitCode ||= 1;
      throw error;
    });
    await runtime.runCommand(engine, line);
  };

  pi.registerFlag("coordinator", {
    type: "boolean",
    description: "Leave the main agent only the subagent tools",
  });
  pi.registerCommand("subagents", {
    description: "pi-delegate: list roles; run, watch, steer or stop subagents",
    getArgumentCompletions: (line) =>
      session.load().then(({ runtime, engine }) => runtime.complete(engine, line)),
    handler: runCommand,
  });
  pi.registerShortcut(DETACH_KEY, {
    description: "Move the blocking subagent call to the background",
    handler: (ctx) => runCommand("detach", ctx),
  });
  pi.registerShortcut(RUNS_KEY, {
    description: "List the subagent runs",
    handler: (ctx) => runCommand("runs", ctx),
  });
  pi.registerEntryRenderer(POST_ENTRY, renderPost);
  pi.events.on("subagent:run", async (order) => {
    const { id, request } = isRecord(order) ? order : {};
    // Without an id there is nobody to answer.
    if (typeof id !== "string" && typeof id !== "number") return;

    const reply = await session
      .load()
      .then(({ runtime, engine }) => runtime.serveExtension(engine, request))
      .then(
        (results) => ({ results }),
        (error) => ({ error: messageOf(error) }),
      );
    await session.host.announce(`subagent:run:${id}`, reply);
  });
}

function followSession(pi: ExtensionAPI, session: Session, factory: Factory): void {
  pi.on("session_start", async ({ reason }, ctx) => {
    session.host.attach(ctx);
    await session.start(reason === "reload");

    const { coordinator } = session.host;
    coordinator.restore();
    if (reason !== "reload" && pi.getFlag("coordinator")) coordinator.turn(true);
  });
  // This follows every extension's session_start. Before that, a reloaded gate may not be armed.
  pi.on("resources_discover", () => session.host.resume());
  pi.on("ui_prompt_start", () => session.host.noteScreenTaken(true));
  pi.on("ui_prompt_end", () => session.host.noteScreenTaken(false));
  pi.on("session_tree", (_event, ctx) => {
    session.host.attach(ctx);
    session.host.coordinator.restore();
    void session.engine?.pusher.schedule();
  });
  pi.on("session_compact", ({ willRetry }) => session.remindAfterCompaction(willRetry));
  const askFirst = async () => ((await session.mayLeave()) ? undefined : { cancel: true });
  pi.on("session_before_switch", askFirst);
  pi.on("session_before_fork", askFirst);
  pi.on("session_shutdown", ({ reason }, ctx) => {
    session.host.attach(ctx);
    return session.shutDown(reason, factory);
  });
}

function followTurns(pi: ExtensionAPI, session: Session): void {
  pi.on("before_agent_start", async (event, ctx) => {
    session.host.attach(ctx);
    await session.refreshRoleList();
    event.systemPromptOptions.sections.coordinator = session.host.coordinator.beginTurn();
    return event.messageType === "user"
      ? { message: session.engine?.pusher.onPrompt() }
      : undefined;
  });
  pi.on("context_with_system", ({ messages }) => session.host.noteRequest(messages));
  pi.on("input", ({ streamingBehavior }) => {
    if (streamingBehavior === "steer") session.host.turn.noteSteer();
  });
  pi.on("message_start", ({ message }) => {
    if (message.role === "user") session.host.turn.noteMessageRead();
    const ledger = session.engine?.ledger;
    if (message.role === "assistant" && ledger?.awaitsProof) ledger.reconcile(false);
  });
  pi.on("tool_execution_start", ({ toolCallId, parentToolCallId, toolName, args }) => {
    session.host.turn.noteCall(toolCallId, parentToolCallId);
    session.engine?.noteParentCall(toolCallId, toolName, args);
  });
  pi.on("tool_execution_end", ({ toolCallId, isError }) =>
    session.engine?.noteParentCallEnd(toolCallId, isError),
  );

  pi.on("agent_before_settle", () =>
    session.host.user.isPresent ? undefined : session.engine?.pusher.beforeExit(),
  );
  pi.on("agent_settled", ({ aborted }) => {
    session.host.turn.noteEnd();
    session.engine?.pusher.onSettled(aborted);
  });
}
