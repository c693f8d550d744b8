import { untilAborted } from "./abort.ts";

/** Lets pieces of work run one at a time, in the order that they came. */
export class Mutex {
  private last: Promise<unknown> = Promise.resolve();

  /** An abort ends the wait for the turn, and never work that has begun. */
  async run<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const before = this.last;
    const { promise: over, resolve: pass } = Promise.withResolvers<void>();
    this.last = before.then(() => over);

    try {
      await (signal ? untilAborted(before, signal) : before);
      return await work();
    } finally {
      pass();
    }
  }
}
