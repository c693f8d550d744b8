// The dialogs that hooks and tools open on behalf of children: one at a time, oldest first.

import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Exchange } from "../protocol/channel.ts";
import type { Aside } from "../protocol/world.ts";
import { inert } from "../text/format.ts";
import { untilAborted } from "../util/abort.ts";
import { Mutex } from "../util/mutex.ts";
import { closableCustom, closableEditor } from "./closable.ts";
import type { Link } from "./link.ts";
import { showBetweenKeys } from "./screen.ts";

export type DialogMethods = Pick<
  ExtensionUIContext,
  "select" | "confirm" | "input" | "editor" | "custom"
>;

export class Dialogs {
  private readonly queue = new Mutex();

  constructor(private readonly link: Link) {}

  /** Dialogs that wait their turn, name the run, and go when the signal aborts. */
  of(asker: string, { signal: ended, progress }: Exchange<Aside>): DialogMethods {
    const { ui, mode } = this.link.ctx;
    // A reload takes a dialog down and never answers it, which would hold up all behind it.
    const signal = AbortSignal.any([ended, this.link.closing]);

    const isTaken = (): boolean => this.link.isScreenTaken;
    const inTurn = <Result>(show: () => Promise<Result>): Promise<Result> =>
      this.inTurn({ signal, progress }, () =>
        mode === "tui" ? showBetweenKeys({ ui, asker, signal, isTaken }, show) : show(),
      );
    const named = (title: string): string => `[${asker}] ${inert(title)}`;
    const closable = (options?: ExtensionUIDialogOptions): ExtensionUIDialogOptions => ({
      ...options,
      signal: options?.signal ? AbortSignal.any([options.signal, signal]) : signal,
    });

    return {
      select: (title, choices, options) =>
        inTurn(() => ui.select(named(title), choices, closable(options))),
      confirm: (title, message, options) =>
        inTurn(() => ui.confirm(named(title), inert(message), closable(options))),
      input: (title, hint, options) =>
        inTurn(() => ui.input(named(title), hint, closable(options))),
      editor: (title, text) =>
        inTurn(() =>
          mode === "tui"
            ? closableEditor(ui, named(title), text, signal)
            : ui.editor(named(title), text),
        ),
      custom: (factory, options) => inTurn(() => closableCustom(ui, factory, options, signal)),
    };
  }

  /** A question of our own. If a reload takes it down, it is asked again. */
  permit(asker: string, action: string, exchange: Exchange<Aside>): Promise<boolean> {
    return this.link.acrossReloads(exchange.signal, () =>
      this.of(asker, exchange).confirm("Allow this?", action),
    );
  }

  private async inTurn<Result>(
    { signal, progress }: Exchange<Aside>,
    show: () => Promise<Result>,
  ): Promise<Result> {
    progress({ type: "asking" });
    try {
      return await this.queue.run(() => untilAborted(show(), signal), signal);
    } finally {
      progress({ type: "answered" });
    }
  }
}
