import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Model,
  ModelsSimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { isVirtual } from "../pi-internals/model-runtime.ts";
import { withContext } from "../pi-internals/runner.ts";
import type { Exchange } from "../protocol/channel.ts";
import type { Frame, ModelCall } from "../protocol/world.ts";
import { debug } from "../util/debug.ts";
import { Failure } from "../util/errors.ts";
import type { Link } from "./link.ts";

export const modelName = (model: Model<Api>): string => `${model.provider}/${model.id}`;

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
    const { model, modelRegistry } = this.link.ctx;
    const routed = this.lastRouted();
    return (routed && modelRegistry.find(routed.provider, routed.model)) ?? model;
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

  async call(call: ModelCall, exchange: Exchange<Frame>): Promise<AssistantMessage> {
    if (this.link.inherited) return this.link.inherited.parent.request("callModel", call, exchange);

    await this.link.ready;
    const { modelRegistry: registry, model: own } = this.link.ctx;
    const { provider, id } = call.model;
    // `--model` takes ids that no catalogue lists.
    const model =
      registry.find(provider, id) ??
      (own?.provider === provider && own.id === id ? own : undefined);
    if (!model)
      throw new Failure("ERR_DELEGATE_PI", `The model ${provider}/${id} is no longer available.`);

    const options = { ...call.options, ...this.requestHooks(model), signal: exchange.signal };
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
    const key = await registry.getApiKeyForProvider(provider).catch(() => undefined);
    if (!key || key.length < SHORTEST_KEY) return message;
    return { ...message, errorMessage: message.errorMessage.replaceAll(key, "[key]") };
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
    };
  }
}
