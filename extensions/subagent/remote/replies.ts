// Tells what the other side says from what its commands write. Both come on one stream.

import { KB } from "../text/format.ts";

/** The longest reply is the name of a file. */
const LONGEST_REPLY = 8 * KB;

export interface ReplyListener {
  onReply(word: string, rest: string): void;
  onOutput(text: string): void;
}

export class ReplyReader {
  private pending = "";

  constructor(
    private readonly secret: string,
    private readonly listener: ReplyListener,
  ) {}

  /** A reply ends a line, but need not start one: the output before it may lack its line break. */
  read(chunk: string): void {
    const { secret, listener } = this;
    this.pending += chunk;
    for (;;) {
      const start = this.pending.indexOf(secret);
      this.passOn(start >= 0 ? start : this.pending.length - this.partOfSecretAtEnd());
      const end = start >= 0 ? this.pending.indexOf("\n") : -1;
      if (end < 0) break;

      const [word = "", ...rest] = this.pending.slice(secret.length + 1, end).split(" ");
      this.pending = this.pending.slice(end + 1);
      listener.onReply(word, rest.join(" "));
    }
    if (this.pending.length > LONGEST_REPLY) this.pending = "";
  }

  private passOn(length: number): void {
    if (length === 0) return;
    this.listener.onOutput(this.pending.slice(0, length));
    this.pending = this.pending.slice(length);
  }

  private partOfSecretAtEnd(): number {
    let length = this.secret.length - 1;
    while (length > 0 && !this.pending.endsWith(this.secret.slice(0, length))) length--;
    return length;
  }
}
