// Much of a fresh child's first turn goes into loading and compiling code. So a waiting child
// rehearses a few in a throwaway session, with a stand-in for the model.

import { setImmediate as nextTick } from "node:timers/promises";
import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
  createAgentSession,
  DefaultResourceLoader,
  getAgentDir,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { modelRuntimeOf } from "../pi-internals/model-runtime.ts";
import { throwawayHistory } from "../pi-internals/session.ts";
import type { Exchange } from "../protocol/channel.ts";
import { noUsage } from "../protocol/usage.ts";
import type { Frame, ModelCall } from "../protocol/world.ts";
import { relayTo } from "./relay.ts";

/** V8 speeds code up only after it has run a few times. */
const TURNS = 8;

const STAND_IN: Model<Api> = {
  provider: "pi-delegate",
  id: "stand-in",
  name: "Stand-in",
  api: "openai-completions",
  baseUrl: "relay:",
  reasoning: false,
  input: ["text"],
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 100_000,
  maxTokens: 1000,
};

/** pi does not start without a model, and the user's may all be the parent's. */
export function registerStandIn(api: ExtensionAPI): void {
  const { provider, baseUrl } = STAND_IN;
  api.registerProvider(provider, {
    api: STAND_IN.api,
    baseUrl,
    apiKey: "none",
    models: [STAND_IN],
  });
}

async function standIn(
  _call: ModelCall,
  { progress }: Partial<Exchange<Frame>>,
): Promise<AssistantMessage> {
  const source = {
    api: STAND_IN.api,
    provider: STAND_IN.provider,
    model: STAND_IN.id,
    timestamp: Date.now(),
  };
  const message: AssistantMessage = {
    role: "assistant",
    content: [],
    usage: noUsage(),
    stopReason: "stop",
    ...source,
  };
  progress?.({ type: "start", partial: message });
  progress?.({ type: "text_start", contentIndex: 0 });
  progress?.({ type: "text_delta", contentIndex: 0, delta: "." });
  await nextTick();
  return message;
}

export async function warmUp(ctx: ExtensionContext, gotTask: AbortSignal): Promise<void> {
  await nextTick();
  if (gotTask.aborted) return;

  const settingsManager = SettingsManager.inMemory({ retry: { enabled: false } });
  const { session } = await createAgentSession({
    model: STAND_IN,
    modelRuntime: modelRuntimeOf(ctx),
    settingsManager,
    resourceLoader: new DefaultResourceLoader({
      cwd: ctx.cwd,
      agentDir: getAgentDir(),
      settingsManager,
    }),
    sessionManager: throwawayHistory(),
  });
  session.agent.streamFunction = relayTo(standIn);

  for (let turn = 0; turn < TURNS && !gotTask.aborted; turn++) await session.prompt(".");
  session.dispose();
}
