import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { divertModelRequests, isVirtual } from "../pi-internals/model-runtime.ts";
import { requireInternals } from "../pi-internals/probe.ts";
import { extensionsOf, hasHook, runnerOf } from "../pi-internals/runner.ts";
import type { ChildConfig } from "../protocol/child-config.ts";
import type { ToParent } from "../protocol/requests.ts";
import { Failure } from "../util/errors.ts";
import { isCopy } from "./gates.ts";
import { relayTo } from "./relay.ts";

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

  if (ownModel && hasOwnProviderCode(ctx, config)) {
    await pi.setModel(ownModel);
  } else {
    await requireInternals(ctx, "models");
    divertModelRequests(
      ctx,
      relayTo((call, exchange) => parent.request("callModel", call, exchange)),
    );
    // The router of a virtual model is in the parent, and pi must not look for one here.
    await pi.setModel(isVirtual(config.model) ? { ...config.model, api: "relayed" } : config.model);
  }

  if (ctx.model?.provider !== provider || ctx.model.id !== id) {
    throw new Failure("ERR_DELEGATE_PI", `The child could not select the model ${provider}/${id}.`);
  }
  pi.setThinkingLevel(config.thinkingLevel);
}
