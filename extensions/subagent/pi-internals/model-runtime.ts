// The object that makes pi's model requests, which pi keeps private behind its model registry.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  type ExtensionContext,
  type ModelRuntime,
  type SessionEntry,
  VIRTUAL_MODEL_STATE_ENTRY,
  type VirtualModelStateData,
} from "@earendil-works/pi-coding-agent";
import { missingMethods } from "./runner.ts";

/** All that pi needs of providers and routers. */
export type ModelService = Pick<ModelRuntime, "streamSimple" | "resolveModel" | "getPhysicalModel">;
export type RouteOptions = Parameters<ModelRuntime["resolveModel"]>[2];

/** A virtual model is a router, which picks a real model for each request. */
export const isVirtual = (model: Model<Api> | undefined): boolean => model?.api === "pi-virtual";

/** The latest state that each router has stored in these entries. */
export function routerStatesIn(entries: SessionEntry[]): VirtualModelStateData[] {
  const states = entries.flatMap((entry) =>
    entry.type === "custom" && entry.customType === VIRTUAL_MODEL_STATE_ENTRY && entry.data
      ? [entry.data as VirtualModelStateData]
      : [],
  );
  return [...new Map(states.map((data) => [`${data.provider}/${data.modelId}`, data])).values()];
}

export function modelRuntimeOf(ctx: ExtensionContext): ModelRuntime {
  return Reflect.get(ctx.modelRegistry, "runtime");
}

export function missingForModels(ctx: ExtensionContext): string[] {
  const methods = [
    "streamSimple",
    "hasConfiguredAuth",
    "checkAuth",
    "resolveModel",
    "getPhysicalModel",
  ];
  return missingMethods("ModelRuntime", modelRuntimeOf(ctx), methods);
}

/**
 * Has `to` make and route every model request of this pi, with no credentials asked for. A registered
 * provider would not do: pi lays models.json and saved logins over it, and refreshes those.
 */
export function divertModelRequests(ctx: ExtensionContext, to: ModelService): void {
  const diverted: Partial<ModelRuntime> = {
    ...to,
    hasConfiguredAuth: () => true,
    checkAuth: async () => ({ type: "api_key" }),
  };
  Object.assign(modelRuntimeOf(ctx), diverted);
}

/**
 * Providers key their prompt cache on the session's id, and each attempt of a run is a new session.
 * A summary has an id of its own, which stays.
 */
export function replaceCacheKey(ctx: ExtensionContext, cacheKey: string): void {
  const runtime = modelRuntimeOf(ctx);
  const send = runtime.streamSimple.bind(runtime);
  const ownId = ctx.sessionManager.getSessionId();
  runtime.streamSimple = (model, context, options) =>
    send(
      model,
      context,
      options?.sessionId === ownId ? { ...options, sessionId: cacheKey } : options,
    );
}
