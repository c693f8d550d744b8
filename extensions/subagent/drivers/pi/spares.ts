import type { Args } from "@earendil-works/pi-coding-agent";
import type { Timings } from "../../config/timings.ts";
import type { Boot, Expected } from "../driver.ts";
import { bootFingerprint } from "./boot.ts";
import { type BootPi, PiChild } from "./pi-child.ts";

/** A run can wait through several checks before its own needs a process. */
const CHECKOUT_LINGER_FACTOR = 6;
const RENEW_AFTER_MS = 1500;

interface Spare {
  fingerprint: string;
  child: PiChild;
  /** Set while it has served a run, and no other is expected for it. */
  expiry?: NodeJS.Timeout;
}

/** Children without a task: booted before theirs was known, or done with their last. */
export class Spares {
  private spares: Spare[] = [];
  private readonly fingerprints = new WeakMap<PiChild, string>();

  constructor(
    private readonly bootPi: BootPi,
    private readonly timings: Timings,
    private readonly parentFlags: Args,
  ) {}

  get size(): number {
    return this.spares.length;
  }

  /** Boots what is missing and ends what is no longer wanted. */
  keep(wanted: Expected[], mayLinger: boolean): void {
    const kept = wanted.flatMap(({ boot, isUnderWay }) => {
      const fingerprint = bootFingerprint(boot, this.parentFlags);
      const spare = this.remove(fingerprint);
      if (!spare && isUnderWay) return [];

      const child = spare?.child ?? this.fresh(boot, fingerprint);
      if (!spare) child.warm();
      void child.renew(this.timings.renewWaitMs);
      return [{ fingerprint, child }];
    });

    for (const spare of [...this.spares]) if (!mayLinger || !spare.expiry) this.dismiss(spare);
    this.spares.unshift(...kept);
  }

  /** A spare that is still right for this boot, or else a fresh child. */
  async take(boot: Boot, acceptsUsed: boolean): Promise<PiChild> {
    const fingerprint = bootFingerprint(boot, this.parentFlags);
    const child = this.remove(fingerprint)?.child;
    const isFit =
      child?.process.alive &&
      (acceptsUsed || !child.isUsed) &&
      (await child.renew(this.timings.renewWaitMs));
    if (isFit) return child;

    void child?.process.reap();
    return this.fresh(boot, fingerprint);
  }

  /** For a child that has ended its run cleanly. */
  takeBack(child: PiChild, isInCheckout: boolean): void {
    const spare: Spare = { fingerprint: this.fingerprints.get(child) ?? "", child };
    const lingerMs = this.timings.lingerMs * (isInCheckout ? CHECKOUT_LINGER_FACTOR : 1);
    spare.expiry = setTimeout(() => this.dismiss(spare), lingerMs).unref();
    this.spares.push(spare);

    // Its run now waits for a check. That is idle time, once the changes are stored and merged.
    const renew = (): unknown =>
      this.spares.includes(spare) && child.renew(this.timings.renewWaitMs);
    if (isInCheckout) setTimeout(renew, RENEW_AFTER_MS).unref();
  }

  private fresh(boot: Boot, fingerprint: string): PiChild {
    const child = new PiChild(this.bootPi(boot));
    this.fingerprints.set(child, fingerprint);
    return child;
  }

  private dismiss(spare: Spare): void {
    clearTimeout(spare.expiry);
    this.spares = this.spares.filter((other) => other !== spare);
    void spare.child.process.reap(spare.child.isUsed ? this.timings.reapDelayMs : 0);
  }

  private remove(fingerprint: string): Spare | undefined {
    const index = this.spares.findIndex((spare) => spare.fingerprint === fingerprint);
    const [spare] = index < 0 ? [] : this.spares.splice(index, 1);
    clearTimeout(spare?.expiry);
    return spare;
  }
}
