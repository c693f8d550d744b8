// Every use of pi beyond its public extension API. Check these first after an upgrade of pi.

import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, sep } from "node:path";

import type { Message } from "@earendil-works/pi-ai";
import {
  AgentSession,
  type Extension,
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  ExtensionRunner,
  type ModelRuntime,
  type SessionManager,
  type ToolCallEvent,
  type ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

const RUNNER_METHODS = [
  "emit",
  "emitToolCall",
  "emitToolResult",
  "createContext",
  "createToolContext",
  "getToolDefinition",
  "hasHandlers",
];

/** Every getter of a context asks its runner whether it is stale, so one read shows which it is. */
function catchRunner(ctx: ExtensionContext): ExtensionRunner | undefined {
  const prototype = ExtensionRunner?.prototype;
  const assertActive = prototype && Reflect.get(prototype, "assertActive");
  if (typeof assertActive !== "function") return undefined;

  let runner: ExtensionRunner | undefined;
  Reflect.set(prototype, "assertActive", function (this: ExtensionRunner) {
    runner = this;
    assertActive.call(this);
  });
  try {
    void ctx.cwd;
  } finally {
    Reflect.set(prototype, "assertActive", assertActive);
  }
  return runner;
}

/**
 * The object that calls extensions' hooks. pi has no public way to run them without the tool.
 * Undefined on a pi where it is not as expected.
 */
export function runnerOf(ctx: ExtensionContext): ExtensionRunner | undefined {
  const runner = catchRunner(ctx);
  if (!runner) return undefined;

  const hasMethods = RUNNER_METHODS.every(
    (name) => typeof Reflect.get(runner, name) === "function",
  );
  const extensions = extensionsOf(runner);
  const hasHooks =
    Array.isArray(extensions) && extensions.every(({ handlers }) => handlers instanceof Map);
  return hasMethods && hasHooks ? runner : undefined;
}

export function extensionsOf(runner: ExtensionRunner): Extension[] {
  return Reflect.get(runner, "extensions");
}

/** The same runner, but hooks and tools get a context with these changes. */
export function withContext(
  runner: ExtensionRunner,
  changes: Partial<ExtensionContext>,
): ExtensionRunner {
  const createContext = (): ExtensionContext =>
    Object.defineProperties(runner.createContext(), Object.getOwnPropertyDescriptors(changes));
  return Object.create(runner, { createContext: { value: createContext } });
}

export type ToolHook = (event: ToolCallEvent | ToolResultEvent, ctx: ExtensionContext) => unknown;

/** The same runner, with each `tool_call` and `tool_result` hook wrapped. pi still calls them itself. */
export function withToolHooks(
  runner: ExtensionRunner,
  wrap: (hook: ToolHook, extension: Extension) => ToolHook,
): ExtensionRunner {
  const extensions = extensionsOf(runner).map((extension) => {
    const handlers = new Map<string, unknown[]>(extension.handlers);
    for (const event of ["tool_call", "tool_result"]) {
      const hooks = (handlers.get(event) ?? []) as ToolHook[];
      handlers.set(
        event,
        hooks.map((hook) => wrap(hook, extension)),
      );
    }
    return { ...extension, handlers };
  });
  return Object.create(runner, { extensions: { value: extensions } });
}

/** Calls back before any extension hears of a shutdown. From then on, a gate may have let go. */
export function beforeShutdown(runner: ExtensionRunner, callback: () => void): void {
  const emit = runner.emit.bind(runner);
  runner.emit = (event) => {
    if (event.type === "session_shutdown") callback();
    return emit(event);
  };
}

/** Resolves, once the prompt has run, to whether pi took it. pi's API keeps that promise to itself. */
export async function promptAndWait(pi: ExtensionAPI, text: string): Promise<boolean> {
  const { prototype } = AgentSession;
  const { sendUserMessage } = prototype;
  let running: Promise<void> | undefined;
  prototype.sendUserMessage = function (...args) {
    running = sendUserMessage.apply(this, args);
    return running;
  };
  try {
    pi.sendUserMessage(text, { expandPromptTemplates: true });
  } finally {
    prototype.sendUserMessage = sendUserMessage;
  }
  return (
    running?.then(
      () => true,
      () => false,
    ) ?? false
  );
}

/** Whether a picker, an overlay or a dialog has the keys. Undefined on a pi that does not tell. */
export function isFocusAwayFromEditor(tui: TUI | undefined): boolean | undefined {
  const getFocused: unknown = tui && Reflect.get(tui, "getFocusedComponent");
  if (typeof getFocused !== "function") return undefined;

  const focused: object | null = getFocused.call(tui);
  // Every editor has this method, also one that an extension brings.
  return focused ? !("getText" in focused) : undefined;
}

/** Where pi installs packages: from npm, from git for `-e`, and from git for good. */
const INSTALLS = [
  /.*\/node_modules\/(.+)/,
  /\/git-([^/]+)\/[\da-f]{8}\/(.+)/,
  /\/git\/([^/]+\.[^/]+)\/(.+)/,
];

/** Names by which two pi processes can tell that they loaded the same extension. */
export function extensionNames({ resolvedPath }: Extension): string[] {
  // pi's own, such as MCP, serve the process that they are in.
  if (!existsSync(resolvedPath)) return [];
  // `-e npm:x` installs a second copy of a package that the user may have installed too. pi does
  // not say which package that is, so only the path tells.
  const path = resolvedPath.replaceAll(sep, "/");
  const inPackage = INSTALLS.flatMap((layout) => layout.exec(path)?.slice(1).join("/") ?? []);
  return [realpathSync(resolvedPath), ...inPackage];
}

/**
 * Sends every model request of this pi to `stream`, with no credentials asked for. A registered
 * provider would not do: pi lays models.json and saved logins over it, and refreshes those.
 */
export function divertModelRequests(
  ctx: ExtensionContext,
  stream: ModelRuntime["streamSimple"],
): () => void {
  const runtime = modelRuntimeOf(ctx);
  const diverted: Partial<ModelRuntime> = {
    streamSimple: stream,
    hasConfiguredAuth: () => true,
    checkAuth: async () => ({ type: "api_key" }),
  };
  Object.assign(runtime, diverted);
  return () => {
    for (const name of Object.keys(diverted)) Reflect.deleteProperty(runtime, name);
  };
}

export function modelRuntimeOf(ctx: ExtensionContext): ModelRuntime {
  return Reflect.get(ctx.modelRegistry, "runtime");
}

/**
 * Writes real history, which compaction can see, to a session that pi types as read-only.
 * `ctx.newSession` would do too, but it changes the session id, and providers use that as the
 * cache key.
 */
export async function seedHistory(
  ctx: ExtensionCommandContext,
  history: Message[],
  endMarker: string,
): Promise<void> {
  const session = ctx.sessionManager as SessionManager;
  for (const message of history) session.appendMessage(message);
  const end = session.appendCustomEntry(endMarker);

  // Moving to an entry makes pi read its context from the session again.
  session.resetLeaf();
  await ctx.navigateTree(end);
}

/** pi writes a session's file only at its first message, and a command is none. */
export function saveSessionNow(ctx: ExtensionContext): void {
  const session = ctx.sessionManager as SessionManager;
  const file = session.getSessionFile();
  if (!file || existsSync(file)) return;

  const lines = [session.getHeader(), ...session.getEntries()].map(
    (entry) => `${JSON.stringify(entry)}\n`,
  );
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, lines.join(""), { flag: "wx" });
  // From here on, pi appends to it.
  session.setSessionFile(file);
}
