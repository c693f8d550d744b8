// Typed requests in both directions over one port. birpc pairs each answer with its request.
// This adds what it lacks: cancellation, progress, and errors that survive JSON.

import { createBirpc } from "birpc";
import { messageOf } from "../text/format.ts";
import { Failure } from "../util/errors.ts";

export interface Port {
  send(message: object): void;
  listen(receive: (message: unknown) => void): void;
}

/** What one side can be asked, by name. */
export type Contract = Record<string, { input: unknown; output: unknown; progress?: unknown }>;

export interface Exchange<Progress> {
  /** Aborts when the asker cancels, or the channel closes. */
  signal: AbortSignal;
  progress(update: Progress): void;
}

export type Handlers<Served extends Contract> = {
  [Name in keyof Served]: (
    input: Served[Name]["input"],
    exchange: Exchange<Served[Name]["progress"]>,
  ) => Served[Name]["output"] | Promise<Served[Name]["output"]>;
};

type Response = { output: unknown } | { error: string };

interface Wire {
  serve(id: number, name: string, input: unknown): Promise<Response>;
  cancel(id: number): void;
  progress(id: number, update: unknown): void;
}

/** An answer that fails as it is sent would be an unhandled rejection here, and a hang there. */
function sendable(output: unknown): unknown {
  try {
    JSON.stringify(output);
    return output;
  } catch (error) {
    throw new Failure(
      "ERR_DELEGATE_CHILD",
      `It ran, but its result cannot be passed on: ${messageOf(error)}`,
      { cause: error },
    );
  }
}

export class Channel<Asked extends Contract, Served extends Contract> {
  private readonly wire;
  private readonly serving = new Map<number, AbortController>();
  private readonly progressListeners = new Map<number, ((update: unknown) => void) | undefined>();
  private lastId = 0;

  constructor(
    port: Port,
    private readonly handlers: Handlers<Served>,
  ) {
    const ownEnd: Wire = {
      serve: (id, name, input) => this.serve(id, name, input),
      cancel: (id) => this.serving.get(id)?.abort(),
      progress: (id, update) => this.progressListeners.get(id)?.(update),
    };
    this.wire = createBirpc<Wire, Wire>(ownEnd, {
      post: (message) => port.send(message),
      on: (receive) => port.listen(receive),
      eventNames: ["cancel", "progress"],
      // A request may wait for the user. The run's own limits bound it.
      timeout: -1,
    });
  }

  /** A cancelled request still ends with the other side's answer, which may hold partial work. */
  async request<Name extends keyof Asked & string>(
    name: Name,
    input: Asked[Name]["input"],
    { signal, progress }: Partial<Exchange<Asked[Name]["progress"]>> = {},
  ): Promise<Asked[Name]["output"]> {
    signal?.throwIfAborted();
    const id = ++this.lastId;
    const cancel = (): void => {
      if (!this.wire.$closed) void this.wire.cancel(id);
    };
    this.progressListeners.set(id, progress);
    signal?.addEventListener("abort", cancel);

    try {
      const answer = await this.wire.serve(id, name, input);
      if ("error" in answer) throw new Failure("ERR_DELEGATE_CHILD", answer.error);
      return answer.output;
    } finally {
      this.progressListeners.delete(id);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Fails the requests that wait for an answer, and aborts those that are being served. */
  close(reason: string): void {
    this.wire.$close(new Failure("ERR_DELEGATE_CHILD", reason));
    for (const controller of this.serving.values()) controller.abort();
  }

  private async serve(id: number, name: string, input: unknown): Promise<Response> {
    const controller = new AbortController();
    const progress = (update: unknown): void => {
      // It fails once the channel is closed, and for an update that JSON cannot hold.
      this.wire.progress(id, update).catch(() => {});
    };
    this.serving.set(id, controller);

    try {
      const handler = this.handlers[name];
      if (!handler || this.wire.$closed)
        throw new Failure("ERR_DELEGATE_CHILD", `The request "${name}" is not served.`);
      return { output: sendable(await handler(input, { signal: controller.signal, progress })) };
    } catch (error) {
      return { error: messageOf(error) };
    } finally {
      this.serving.delete(id);
    }
  }
}
