import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Message,
  Model,
  ModelsSimpleStreamOptions,
  ProviderResponse,
} from "@earendil-works/pi-ai";
import type { ModelRoute, VirtualModelStateData } from "@earendil-works/pi-coding-agent";
import { isVirtual, modelRuntimeOf, routerStatesIn } from "../pi-internals/model-runtime.ts";
import { withContext } from "../pi-internals/runner.ts";
import type { Exchange } from "../protocol/channel.ts";
import type { Frame, ModelCall, RouteCall } from "../protocol/world.ts";
import { debug } from "../util/debug.ts";
import { Failure } from "../util/errors.ts";
import type { Link } from "./link.ts";

export const modelName = (model: Model<Api>): string => `${model.provider}/${model.id}`;

/** For a child, as headers can hold keys. */
export const withoutHeaders = (model: Model<Api>): Model<Api> => ({ ...model, headers: undefined });

/** A shorter key is not hidden in errors: it is a placeholder such as "none", and an ordinary word. */
const SHORTEST_KEY = 8;

function frameOf(event: AssistantMessageEvent): Frame | undefined {
  if (event.type === "done" || event.type === "error") return undefined;
  // The provider goes on writing to the message while its events wait to be read.
  if (event.type === "start") return { type: "start", partial: { ...event.partial, content: [] } };

  const { partial, ...frame } = event;
  const block = partial.content[frame.contentIndex];
  if (frame.type !== "toolcall_start" || block?.type !== "toolCall") return frame;
  return { ...frame, opens: { type: "toolCall", id: block.id, name: block.name, arguments: {} } };
}

/** The models that the parent can use. It calls them for its children, so no key leaves it. */
export class Models {
  constructor(private readonly link: Link) {}

  available(): Model<Api>[] {
    return this.link.inherited?.models ?? this.link.ctx.modelRegistry.getAvailable();
  }

  /** The names that `enabledModels` or `--models` allows. Empty if the user has set no scope. */
  scope(): string[] {
    const { inherited, ctx } = this.link;
    return inherited?.modelScope ?? ctx.scopedModels.map(({ model }) => modelName(model));
  }

  isInScope(model: Model<Api>): boolean {
    const scope = this.scope();
    return scope.length === 0 || scope.includes(modelName(model));
  }

  /** A virtual model routes by the parent's conversation, so this gives the one that answered last. */
  current(): Model<Api> | undefined {
    const { model } = this.link.ctx;
    const routed = this.lastRouted();
    return (routed && this.lastToAnswer([routed])) ?? model;
  }

  /** The model of the last answer among these messages, if it is available. */
  lastToAnswer(messages: Message[]): Model<Api> | undefined {
    const answer = messages.findLast((message) => message.role === "assistant");
    if (!answer) return undefined;
    const { provider, model: id } = answer;
    return this.available().find((model) => model.provider === provider && model.id === id);
  }

  /** The parent's level. A router picks one too, which is the one that a real model gets. */
  thinkingLevelFor(model: Model<Api>): ThinkingLevel {
    const routed = isVirtual(model) ? undefined : this.lastRouted();
    return routed?.thinkingLevel ?? this.link.pi.getThinkingLevel();
  }

  /** Whether the provider has something here that another pi would not find on disk. */
  isOnlyHere(provider: string): boolean {
    const registry = this.link.ctx.modelRegistry;
    const hasFlagKey = registry.getProviderAuthStatus(provider).source === "runtime";
    return hasFlagKey || registry.getRegisteredProviderIds().includes(provider);
  }

  /** pi's own settings for repeating a request. */
  retries(): { enabled?: boolean; maxRetries?: number; baseDelayMs?: number } {
    return this.link.pi.getSettings().retry ?? {};
  }

  /** Makes one request. Only the user's own pi does. */
  async call(
    call: ModelCall,
    exchange: Exchange<Frame>,
    onResponse: (response: ProviderResponse) => void,
  ): Promise<AssistantMessage> {
    await this.link.ready;
    const registry = this.link.ctx.modelRegistry;
    const model = this.find(call.model);
    const hooks = this.requestHooks(model);
    const options: ModelsSimpleStreamOptions = {
      ...call.options,
      ...hooks,
      signal: exchange.signal,
      onResponse: (response, target) => {
        onResponse(response);
        return hooks.onResponse?.(response, target);
      },
    };
    debug("model request to %s", modelName(model));
    const stream = registry.streamSimple(model, call.context, options);
    for await (const event of stream) {
      const frame = frameOf(event);
      if (frame) exchange.progress(frame);
    }

    const message = await stream.result();
    const { stopReason, usage } = message;
    debug("model reply from %s: %s, %d tokens", modelName(model), stopReason, usage?.totalTokens);
    if (!message.errorMessage || exchange.signal.aborted) return message;
    // Some providers quote the key that they reject.
    const key = await registry.getApiKeyForProvider(model.provider).catch(() => undefined);
    if (!key || key.length < SHORTEST_KEY) return message;
    return { ...message, errorMessage: message.errorMessage.replaceAll(key, "[key]") };
  }

  /** Asks the router of a virtual model. The child's pi does all else, as it would with its own. */
  async route(call: RouteCall, signal: AbortSignal): Promise<ModelRoute> {
    const { inherited, ready } = this.link;
    if (inherited) return inherited.parent.request("routeModel", call, { signal });

    await ready;
    const { model, messages, ...request } = call;
    const runtime = modelRuntimeOf(this.link.ctx);
    const route = await runtime.resolveModel(this.find(model), messages, { ...request, signal });
    return {
      ...route,
      model: withoutHeaders(route.model),
      // pi tells an unchanged state by its identity, which does not survive the way back.
      state: route.state === request.state ? undefined : route.state,
    };
  }

  /** What routers have stored on the parent's branch, which a fork goes on from. */
  routerStates(): VirtualModelStateData[] {
    return routerStatesIn(this.link.ctx.sessionManager.getBranch());
  }

  private find({ provider, id }: ModelCall["model"]): Model<Api> {
    const { modelRegistry, model: own } = this.link.ctx;
    // `--model` takes ids that no catalogue lists.
    const model =
      modelRegistry.find(provider, id) ??
      (own?.provider === provider && own.id === id ? own : undefined);
    if (model) return model;
    throw new Failure("ERR_DELEGATE_PI", `The model ${provider}/${id} is no longer available.`);
  }

  private lastRouted(): AssistantMessage | undefined {
    const { model, sessionManager } = this.link.ctx;
    if (!isVirtual(model)) return undefined;
    return sessionManager
      .getBranch()
      .flatMap((entry) => (entry.type === "message" ? [entry.message] : []))
      .findLast((message) => message.role === "assistant");
  }

  /** A gateway may work only with the headers or fields that an extension adds. */
  private requestHooks(model: Model<Api>): ModelsSimpleStreamOptions {
    const runner = this.link.reachRunner()?.runner;
    if (!runner) return {};

    const hooks = withContext(runner, { model });
    return {
      onPayload: (payload) => hooks.emitBeforeProviderRequest(payload),
      transformHeaders: (headers) => hooks.emitBeforeProviderHeaders(headers),
      onResponse: async ({ status, headers }) => {
        await hooks.emit({ type: "after_provider_response", status, headers });
      },
      onProviderStreamEvent: async (data, { provider, api, id }) => {
        if (!hooks.hasHandlers("provider_stream_event")) return;
        await hooks.emit({ type: "provider_stream_event", data, provider, api, model: id });
      },
    };
  }
}
