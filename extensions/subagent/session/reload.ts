// `/reload` discards every module. This is the one hand-over through `globalThis`.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Engine } from "../engine/engine.ts";
import type { Host } from "../host/host.ts";

/** What the instances of this extension share, from one reload to the next, until the session ends. */
export interface SessionState {
  host: Host;
  /** Unset until the first delegation, command or owed result. */
  engine?: Engine;
  hideWidget?: () => void;
  deadline?: NodeJS.Timeout;
  /** Set if no new instance took over in time. It resolves when the runs are stopped. */
  abandoned?: Promise<unknown>;
}

/**
 * While an engine waits for a reload to end, this holds the code that made it. A newer version calls
 * that in place of its own. Its name and signature are a contract between versions.
 */
const RUNNING_VERSION = Symbol.for("pi-delegate.running-version");

export type Factory = (pi: ExtensionAPI) => void;

export const runningVersion = (): Factory | undefined => Reflect.get(globalThis, RUNNING_VERSION);

export class Handover {
  private readonly key: symbol;

  constructor(private readonly sessionId: string) {
    this.key = Symbol.for(`pi-delegate.session.${sessionId}`);
  }

  /** The state stays on `globalThis`, as reloads can overlap and each new instance needs it. */
  async take(own: SessionState): Promise<SessionState> {
    const state: SessionState | undefined = Reflect.get(globalThis, this.key);
    clearTimeout(state?.deadline);
    // Without this wait, runs that are still stopping would be taken for lost.
    await (state?.abandoned ?? this.stopFirstRelease(own.host));
    if (!state || state.abandoned) {
      Reflect.set(globalThis, this.key, own);
      return own;
    }

    if (state !== own) state.host.takeHandlesOf(own.host);
    state.engine?.pusher.onReload();
    return state;
  }

  leave(own: SessionState, factory: Factory, waitMs: number): void {
    const state: SessionState = Reflect.get(globalThis, this.key) ?? own;
    Reflect.set(globalThis, this.key, state);
    Reflect.set(globalThis, RUNNING_VERSION, state.engine && factory);
    state.host.suspend();

    // If the user has switched this extension off, no instance takes over, so a timer stops the runs.
    clearTimeout(state.deadline);
    state.deadline = setTimeout(() => {
      const { engine, host } = state;
      Reflect.deleteProperty(globalThis, RUNNING_VERSION);
      const closing = engine?.close(
        "Stopped, because pi-delegate was not loaded again after /reload.",
      );
      state.abandoned = Promise.resolve(closing).catch(() => engine?.store.close());
      host.resume();
    }, waitMs).unref();
  }

  end(): void {
    Reflect.deleteProperty(globalThis, this.key);
    Reflect.deleteProperty(globalThis, RUNNING_VERSION);
  }

  /** Version 0.1 left its engine under another key, in a shape that this version cannot take over. */
  private async stopFirstRelease(host: Host): Promise<void> {
    const key = Symbol.for(`pi-delegate.reload.${this.sessionId}`);
    const left = await Reflect.get(globalThis, key);
    Reflect.deleteProperty(globalThis, key);
    if (!left) return;

    host.lendHandles(left.parent);
    left.arrived();
    await left.engine?.close("Stopped, because pi-delegate was updated. send continues it.");
  }
}
