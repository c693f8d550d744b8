import type { Host } from "../host/host.ts";

/** Hands out `PI_DELEGATE_SLOT`: the lowest number from 1 that no run holds. */
export class SlotNumbers {
  private readonly held = new Set<number>();

  constructor(private readonly host: Host) {}

  /** The number is free again when `released` aborts. */
  async hold(released: AbortSignal): Promise<number> {
    released.throwIfAborted();
    const { inherited } = this.host;
    // Runs at every depth share the machine's ports, so the user's own pi numbers them all.
    if (inherited) {
      return new Promise((progress, reject) => {
        inherited.parent
          .request("holdSlot", undefined, { progress, signal: released })
          .catch(reject);
      });
    }

    let slot = 1;
    while (this.held.has(slot)) slot++;
    this.held.add(slot);
    released.addEventListener("abort", () => this.held.delete(slot));
    return slot;
  }
}
