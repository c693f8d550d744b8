// The two kinds of error that pi-delegate throws on purpose. Any other is a fault of its own.

import { debugError } from "./debug.ts";

/** A request that cannot be honoured. Nothing has run, and the message says what to change. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code = "ERR_DELEGATE_REFUSED";
}

export type FailureCode =
  `ERR_DELEGATE_${"GIT" | "DISK" | "CONFLICT" | "CHILD" | "PI" | "STORE" | "REMOTE"}`;

/** Something that pi-delegate relies on has failed. `cause` is what that reported. */
export class Failure extends Error {
  override readonly name = "Failure";

  constructor(
    readonly code: FailureCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    // Most failures end up as a line of text in a result, so this is the one place that sees all.
    debugError("failure", this);
  }
}
