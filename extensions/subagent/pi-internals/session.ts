// Writes to pi's session, and waits on it, in ways that the extension API does not offer.

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Message } from "@earendil-works/pi-ai";
import {
  AgentSession,
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { missingMethods } from "./runner.ts";

export function missingForHistory({ sessionManager }: ExtensionContext): string[] {
  const methods = ["appendMessage", "appendCustomEntry", "resetLeaf", "setSessionFile"];
  return missingMethods("SessionManager", sessionManager, methods);
}

export const throwawayHistory = (): SessionManager => SessionManager.inMemory();

export function missingForPrompt(): string[] {
  return missingMethods("AgentSession", AgentSession?.prototype, ["sendUserMessage"]);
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

/** pi writes a session's file only at its first message, and a command is not a message. */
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

/** Resolves, once the prompt has run, to whether pi took it. pi's API does not return that promise. */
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
