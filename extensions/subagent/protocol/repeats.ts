// Notices a child that makes one call over and over, and gets nowhere.

import { isDeepStrictEqual } from "node:util";

const TOLD_AT = 5;
/** A slower call may be a wait, as for a server to come up. */
const SLOWEST_COUNTED_MS = 1000;

export interface EndedCall {
  /** The call in one line. */
  summary: string;
  input: unknown;
  result: unknown;
  durationMs: number;
}

export type RepeatVerdict = { kind: "remind"; message: string } | { kind: "stuck"; error: string };

export class Repeats {
  private last: EndedCall | undefined;
  private times = 0;

  /** `most` is the setting `maxRepeats`. */
  constructor(private readonly most: number) {}

  count(call: EndedCall): RepeatVerdict | undefined {
    if (this.most === 0) return undefined;
    if (!this.isSameAsLast(call)) this.times = 0;
    this.last = call;
    if (call.durationMs > SLOWEST_COUNTED_MS) return undefined;

    const times = ++this.times;
    const fact = `the same call has had the same result ${times} times in a row`;
    if (times >= this.most)
      return { kind: "stuck", error: `It is stuck (maxRepeats): ${fact}: ${call.summary}` };
    if (times !== TOLD_AT) return undefined;
    return {
      kind: "remind",
      message: `You are repeating yourself: ${fact}. Try something else, or say what is in your way. To wait for something, sleep for some seconds within the call. At ${this.most} times you are stopped.`,
    };
  }

  private isSameAsLast({ input, result }: EndedCall): boolean {
    const { last } = this;
    return last !== undefined && isDeepStrictEqual([last.input, last.result], [input, result]);
  }
}
