import type { Child } from "../drivers/driver.ts";

interface WaitingMessage {
  text: string;
  taken(): void;
  refused(why: string): void;
}

/** Messages for a live run, kept while it has no child that could take them. */
export class Inbox {
  private readonly waiting: WaitingMessage[] = [];
  private child: Child | undefined;

  /** Resolves once the message is in the child's conversation, which may be never. Rejects with why the child cannot be steered. */
  add(text: string): Promise<void> {
    return new Promise((taken, refused) => {
      if (this.child) this.child.steer(text, taken, refused);
      else this.waiting.push({ text, taken, refused });
    });
  }

  /** Hands out what waits, to be sent along with a prompt. */
  empty(): WaitingMessage[] {
    return this.waiting.splice(0);
  }

  /** From now on, messages go straight to this child. */
  forwardTo(child: Child | undefined): void {
    this.child = child;
    if (child)
      for (const { text, taken, refused } of this.empty()) child.steer(text, taken, refused);
  }
}
