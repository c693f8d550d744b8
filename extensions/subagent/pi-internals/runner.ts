// The object that calls extensions' hooks and holds their tools. pi gives no extension access to it.

import {
  type Extension,
  type ExtensionContext,
  ExtensionRunner,
  type ToolCallEvent,
  type ToolResultEvent,
} from "@earendil-works/pi-coding-agent";

const RUNNER_METHODS = [
  "emit",
  "emitToolCall",
  "emitToolResult",
  "emitBeforeProviderRequest",
  "emitBeforeProviderHeaders",
  "createContext",
  "createToolContext",
  "getToolDefinition",
  "getFlagValues",
  "hasHandlers",
] as const;

/** Other folders can call only the methods that the probe checks. */
export type Runner = Pick<ExtensionRunner, (typeof RUNNER_METHODS)[number]>;
export type LoadedExtension = Pick<Extension, "resolvedPath" | "sourceInfo" | "flags">;
export type ToolHook = (event: ToolCallEvent | ToolResultEvent, ctx: ExtensionContext) => unknown;

const TOOL_EVENTS = ["tool_call", "tool_result"];

/** The methods that an object of pi's lacks, each with the name of its class. */
export function missingMethods(owner: string, object: unknown, names: readonly string[]): string[] {
  return names
    .filter((name) => typeof Reflect.get(Object(object), name) !== "function")
    .map((name) => `${owner}.${name}`);
}

/** Every getter of a context asks its runner whether it is stale, so one read reveals the runner. */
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

const fullExtensionsOf = (runner: Runner): Extension[] => Reflect.get(runner, "extensions");

function missingOf(runner: Runner | undefined): string[] {
  if (!runner) return ["ExtensionRunner.assertActive"];
  const extensions = fullExtensionsOf(runner);
  const hasHooks =
    Array.isArray(extensions) && extensions.every(({ handlers }) => handlers instanceof Map);
  return [
    ...missingMethods("ExtensionRunner", runner, RUNNER_METHODS),
    ...(hasHooks ? [] : ["ExtensionRunner.extensions"]),
  ];
}

export const missingOfRunner = (ctx: ExtensionContext): string[] => missingOf(catchRunner(ctx));

/** Undefined on a pi whose runner is not as expected. */
export function runnerOf(ctx: ExtensionContext): Runner | undefined {
  const runner = catchRunner(ctx);
  return missingOf(runner).length === 0 ? runner : undefined;
}

export function extensionsOf(runner: Runner | undefined): LoadedExtension[] {
  return runner ? fullExtensionsOf(runner) : [];
}

export function hasHook(extension: LoadedExtension, events: readonly string[]): boolean {
  return events.some((event) => (extension as Extension).handlers.has(event));
}

export function removeToolHooks(extension: LoadedExtension): void {
  for (const event of TOOL_EVENTS) (extension as Extension).handlers.delete(event);
}

export function withCwd(ctx: ExtensionContext, cwd: string): ExtensionContext {
  // The getters are copied and not read, so they still notice when the session has ended.
  const descriptors = Object.getOwnPropertyDescriptors(ctx);
  return Object.create(Object.getPrototypeOf(ctx), {
    ...descriptors,
    cwd: { value: cwd, enumerable: true },
  });
}

/** The same runner, but hooks and tools get a context with these changes. */
export function withContext(runner: Runner, changes: Partial<ExtensionContext>): Runner {
  const createContext = (): ExtensionContext =>
    Object.defineProperties(runner.createContext(), Object.getOwnPropertyDescriptors(changes));
  return Object.create(runner, { createContext: { value: createContext } });
}

/** The same runner, with each `tool_call` and `tool_result` hook wrapped. pi still calls them itself. */
export function withToolHooks(
  runner: Runner,
  wrap: (hook: ToolHook, extension: LoadedExtension) => ToolHook,
): Runner {
  const extensions = fullExtensionsOf(runner).map((extension) => {
    const handlers = new Map<string, unknown[]>(extension.handlers);
    for (const event of TOOL_EVENTS) {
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

/** Calls back before any extension hears of a shutdown. From then on, a gate may no longer be in force. */
export function beforeShutdown(runner: Runner, callback: () => void): void {
  const emit = runner.emit.bind(runner);
  runner.emit = (event) => {
    if (event.type === "session_shutdown") callback();
    return emit(event);
  };
}
