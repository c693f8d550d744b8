// The object that makes pi's model requests, which pi keeps private behind its model registry.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { missingMethods } from "./runner.ts";

/** A virtual model is a router, which picks a real model for each request. */
export const isVirtual = (model: Model<Api> | undefined): boolean => model?.api === "pi-virtual";

export function modelRuntimeOf(ctx: ExtensionContext): ModelRuntime {
  return Reflect.get(ctx.modelRegistry, "runtime");
}

export function missingForModels(ctx: ExtensionContext): string[] {
  const methods = ["streamSimple", "hasConfiguredAuth", "checkAuth"];
  return missingMethods("ModelRuntime", modelRuntimeOf(ctx), methods);
}

/**
 * Sends every model request of this pi to `stream`, with no credentials asked for. A registered
 * provider would not do: pi lays models.json and saved logins over it, and refreshes those.
 */
export function divertModelRequests(
  ctx: ExtensionContext,
  stream: ModelRuntime["streamSimple"],
): void {
  const diverted: Partial<ModelRuntime> = {
    streamSimple: stream,
    hasConfiguredAuth: () => true,
    checkAuth: async () => ({ type: "api_key" }),
  };
  Object.assign(modelRuntimeOf(ctx), diverted);
}
