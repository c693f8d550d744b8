// Tells prestart what the parent's model is up to. It is loaded at pi's start, and prestart is not.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { TIMINGS } from "../config/timings.ts";
import { CallPace } from "./call-pace.ts";
import type { Prestart } from "./prestart.ts";

/** The one part of the engine that this file uses. */
interface Engine {
  prestart: Prestart;
}

interface EngineSource {
  load(): Promise<{ engine: Engine }>;
  whenLoaded(act: (engine: Engine) => void): Promise<void>;
}

const modelOf = ({ model }: ExtensionContext): string => `${model?.provider}/${model?.id}`;

export function watchCalls(pi: ExtensionAPI, session: EngineSource): void {
  const pace = new CallPace();
  let silence: NodeJS.Timeout | undefined;

  // Not awaited, so that the model's stream flows on. The call itself reports a failed load.
  const withEngine = (act: (engine: Engine) => void): void => {
    session
      .load()
      .then(({ engine }) => act(engine))
      .catch(() => {});
  };
  const callOff = (): Promise<void> => {
    clearTimeout(silence);
    return session.whenLoaded((engine) => engine.prestart.forget());
  };

  pi.on("turn_start", (_event, ctx) => {
    if (!pace.isAbrupt(modelOf(ctx)) || !pi.getActiveTools().includes("subagent")) return;
    silence = setTimeout(withEngine, TIMINGS.silenceMs, (engine: Engine) =>
      engine.prestart.expectAny(),
    );
  });
  pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
    if (!("contentIndex" in update)) return;
    const block = update.partial.content[update.contentIndex];
    if (block?.type !== "toolCall") return;

    pace.hear(update, modelOf(ctx));
    if (block.name === "subagent")
      withEngine((engine) => engine.prestart.expect(block, update.type === "toolcall_end"));
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") clearTimeout(silence);
  });
  pi.on("agent_end", callOff);
  // Only now is pi idle, and has no use for the processes that lingered.
  // Not awaited: pi takes the next prompt before it has told anyone that it settled.
  pi.on("agent_settled", () => void callOff());
  pi.on("session_shutdown", () => clearTimeout(silence));
}
