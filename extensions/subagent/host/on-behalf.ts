// Runs a hook or a tool for a child, so that its dialogs, signal and abort are that run's.
//
// Some gates ask through the last context that they were handed, which by then may be another
// run's, or the parent's. So whose dialog it is follows from the call that led to it.

import { AsyncLocalStorage } from "node:async_hooks";
import type { ExtensionContext, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { replaceDialogs } from "../pi-internals/screen.ts";
import type { Exchange } from "../protocol/channel.ts";
import type { Aside, ChildCall } from "../protocol/world.ts";
import type { DialogMethods, Dialogs } from "./dialogs.ts";
import type { Link } from "./link.ts";

interface Asker {
  name: string;
  exchange: Exchange<Aside>;
  /** Its context, and the timers that it set, can outlast the call. */
  isAtWork: boolean;
}

export class OnBehalf {
  private readonly askers = new AsyncLocalStorage<Asker | undefined>();
  private readonly rerouted = new WeakSet<ExtensionUIContext>();

  constructor(
    private readonly link: Link,
    private readonly dialogs: Dialogs,
  ) {}

  /** `work` gets the ways in which its context is to differ from the parent's. */
  async run<Result>(
    { runs }: ChildCall,
    exchange: Exchange<Aside>,
    work: (changes: Partial<ExtensionContext>) => Promise<Result>,
  ): Promise<Result> {
    const asker = { name: runs.join(" › "), exchange, isAtWork: true };
    const changes = {
      signal: exchange.signal,
      abort: () => exchange.progress({ type: "abort" }),
      ui: this.uiOf(asker),
    };

    try {
      return await this.askers.run(asker, work, changes);
    } finally {
      asker.isAtWork = false;
    }
  }

  private uiOf(asker: Asker): ExtensionUIContext {
    const { ui, hasUI } = this.link.ctx;
    if (!hasUI) return ui;

    if (!this.rerouted.has(ui)) replaceDialogs(ui, this.routes({ ...ui }));
    this.rerouted.add(ui);
    return { ...ui, ...this.routes(ui, asker) };
  }

  /** `owner` is taken for the asker where the async context is lost, as in a socket's callback. */
  private routes(plain: DialogMethods, owner?: Asker): DialogMethods {
    const open = <Result>(show: (ui: DialogMethods) => Promise<Result>): Promise<Result> => {
      const asker = [this.askers.getStore(), owner].find((candidate) => candidate?.isAtWork);
      if (!asker) return show(plain);
      // The queue opens its dialog through this same UI, and must reach pi's own.
      return this.askers.run(undefined, show, this.dialogs.of(asker.name, asker.exchange));
    };

    return {
      select: (...args) => open((ui) => ui.select(...args)),
      confirm: (...args) => open((ui) => ui.confirm(...args)),
      input: (...args) => open((ui) => ui.input(...args)),
      editor: (...args) => open((ui) => ui.editor(...args)),
      custom: (factory, options) => open((ui) => ui.custom(factory, options)),
    };
  }
}
