import {
  type ExtensionAPI,
  type ExtensionContext,
  VIRTUAL_MODEL_STATE_ENTRY,
} from "@earendil-works/pi-coding-agent";
import { divertModelRequests, replaceCacheKey } from "../pi-internals/model-runtime.ts";
import { requireInternals } from "../pi-internals/probe.ts";
import { extensionsOf, hasHook, runnerOf } from "../pi-internals/runner.ts";
import type { ChildConfig } from "../protocol/child-config.ts";
import type { ToParent } from "../protocol/requests.ts";
import { Failure } from "../util/errors.ts";
import { isCopy } from "./gates.ts";
import { parentModels } from "./parent-models.ts";

const PROVIDER_HOOKS = [
  "before_provider_request",
  "before_provider_headers",
  "after_provider_response",
  "provider_stream_event",
];

/** Whether an extension that only the child has loaded has a part in the requests to this provider. */
function hasOwnProviderCode(ctx: ExtensionContext, { model, origin }: ChildConfig): boolean {
  const hooksRequests = extensionsOf(runnerOf(ctx)).some(
    (extension) => !isCopy(extension, origin) && hasHook(extension, PROVIDER_HOOKS),
  );
  return hooksRequests || ctx.modelRegistry.getRegisteredProviderIds().includes(model.provider);
}

export async function adoptModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  config: ChildConfig,
  parent: ToParent,
): Promise<void> {
  const { provider, id } = config.model;
  const ownModel = config.needsParentsProvider ? undefined : ctx.modelRegistry.find(provider, id);

  await requireInternals(ctx, "models");
  if (ownModel && hasOwnProviderCode(ctx, config)) {
    await pi.setModel(ownModel);
  } else {
    divertModelRequests(ctx, parentModels(parent, config.lastAnswered));
    await pi.setModel(config.model);
  }
  // A fork's session has its parent's id, which is the key that it needs.
  if (!config.fork) replaceCacheKey(ctx, config.cacheKey);
  for (const state of config.routerStates) pi.appendEntry(VIRTUAL_MODEL_STATE_ENTRY, state);

  if (ctx.model?.provider !== provider || ctx.model.id !== id) {
    throw new Failure("ERR_DELEGATE_PI", `The child could not select the model ${provider}/${id}.`);
  }
  pi.setThinkingLevel(config.thinkingLevel);
}
