// The handshake with an outside agent, and the session that it then works in.

import * as acp from "@agentclientprotocol/sdk";
import { z } from "zod";

/** Steering is an addition to ACP, which the adapters of Claude and Codex share. */
const offersSteering = z.object({ steering: z.object({ supported: z.literal(true) }) });

export interface SessionRequest {
  cwd: string;
  instructions: string;
  earlierId: string | undefined;
}

export interface Session extends Pick<acp.NewSessionResponse, "modes" | "configOptions"> {
  agent: acp.ClientContext;
  sessionId: string;
  /** It is the earlier session, with its conversation. */
  isContinued: boolean;
  /** The instructions are in its system prompt. */
  isInstructed: boolean;
  canSteer: boolean;
}

export async function openSession(
  agent: acp.ClientContext,
  { cwd, instructions, earlierId }: SessionRequest,
): Promise<Session> {
  const hello = await agent.request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    // Without notices, agents send their warnings as part of the answer.
    clientCapabilities: { session: { notices: {} } },
  });
  if (hello.protocolVersion !== acp.PROTOCOL_VERSION) {
    throw new Error(
      `it speaks version ${hello.protocolVersion} of ACP, and pi-delegate only version ${acp.PROTOCOL_VERSION}`,
    );
  }

  const { loadSession, sessionCapabilities: offers } = hello.agentCapabilities ?? {};
  const traits = {
    agent,
    isInstructed: Boolean(offers?.systemPrompt),
    canSteer: offersSteering.safeParse(hello._meta).success,
  };

  const request: acp.NewSessionRequest = { cwd, mcpServers: [] };
  if (traits.isInstructed)
    request.systemPrompt = { mode: "append", content: [{ type: "text", text: instructions }] };

  // To resume is cheaper, as loading replays the whole conversation.
  const ways = [offers?.resume && "session/resume", loadSession && "session/load"];
  for (const way of ways) {
    if (!way || !earlierId) continue;
    try {
      const state = await agent.request<acp.LoadSessionResponse | null>(way, {
        ...request,
        sessionId: earlierId,
      });
      return { ...state, ...traits, sessionId: earlierId, isContinued: true };
    } catch {
      // The next way may work, and a new session gets the transcript.
    }
  }
  return { ...(await agent.request("session/new", request)), ...traits, isContinued: false };
}

/** Resolves to false if the turn was already over. */
export async function steerTurn({ agent, sessionId }: Session, text: string): Promise<boolean> {
  const { outcome } = await agent.request<{ outcome?: string }>("_session/steering", {
    sessionId,
    prompt: [{ type: "text", text }],
    // An idle agent would otherwise start a turn that nobody waits for.
    _meta: { steering: { idleBehavior: "promptRequired" } },
  });
  return outcome === "injected";
}
