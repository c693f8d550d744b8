// `/reload` discards every module. This is the one hand-over through `globalThis`.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Engine } from "../engine/engine.ts";
import type { Host } from "../host/host.ts";

/** What the instances of this extension share, from one reload to the next, until the session ends. */
export interface Kept {
  host: Host;
  /** Unset until the first delegation, command or owed result. */
  engine?: Engine;
  hideWidget?: () => void;
  deadline?: NodeJS.Timeout;
  /** Set once nobody came in time: resolves when the runs are stopped. */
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

  /** It stays in place, as reloads can overlap, and then more than one instance comes for it. */
  async take(own: Kept): Promise<Kept> {
    const kept: Kept | undefined = Reflect.get(globalThis, this.key);
    clearTimeout(kept?.deadline);
    // Or runs that are still stopping would be taken for lost.
    await (kept?.abandoned ?? this.stopFirstRelease(own.host));
    if (!kept || kept.abandoned) {
      Reflect.set(globalThis, this.key, own);
      return own;
    }

    if (kept !== own) kept.host.takeHandlesOf(own.host);
    kept.engine?.pusher.onReload();
    return kept;
  }

  leave(own: Kept, factory: Factory, waitMs: number): void {
    const kept: Kept = Reflect.get(globalThis, this.key) ?? own;
    Reflect.set(globalThis, this.key, kept);
    Reflect.set(globalThis, RUNNING_VERSION, kept.engine && factory);
    kept.host.suspend();

    // If the user has switched this extension off, nobody comes, and nothing else could stop the runs.
    clearTimeout(kept.deadline);
    kept.deadline = setTimeout(() => {
      const { engine, host } = kept;
      Reflect.deleteProperty(globalThis, RUNNING_VERSION);
      const closing = engine?.close(
        "Stopped, because pi-delegate was not loaded again after /reload.",
      );
      kept.abandoned = Promise.resolve(closing).catch(() => engine?.store.close());
      host.resume();
    }, waitMs).unref();
  }

  end(): void {
    Reflect.deleteProperty(globalThis, this.key);
    Reflect.deleteProperty(globalThis, RUNNING_VERSION);
  }

  /** Version 0.1 left its engine under another key, for code that knows it inside out. */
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
