// The user's hooks during one call of an isolated run. Those that `checkoutHooks` lists are shown the
// checkout, and a hook that writes to the real file is reported.

import { statSync } from "node:fs";
import type {
  ExtensionContext,
  ToolCallEvent,
  ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import { loadSettings } from "../config/settings.ts";
import { type LoadedExtension, type ToolHook, withCwd } from "../pi-internals/runner.ts";
import type { Aside } from "../protocol/world.ts";
import type { CheckoutView } from "./checkout-view.ts";
import { isListed } from "./extension-list.ts";

/** Changes whenever the file is written. A folder has none, as hooks may keep their logs in it. */
function versionOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}

export class CheckoutHooks {
  private readonly listed = loadSettings().settings.checkoutHooks;
  /** The hook that is running, and the real files as they were when it began. */
  private watch:
    | { extension: LoadedExtension; versions: Map<string, string | undefined> }
    | undefined;

  constructor(
    private readonly view: CheckoutView,
    private readonly report: (aside: Aside) => void,
  ) {}

  wrap(hook: ToolHook, extension: LoadedExtension): ToolHook {
    return async (event, ctx) => {
      this.startWatching(extension, this.view.realFiles(event.input));
      try {
        return await (isListed(extension, this.listed)
          ? this.runInCheckout(hook, event, ctx)
          : hook(event, ctx));
      } finally {
        this.reportWrites();
        this.watch = undefined;
      }
    };
  }

  /** What the user saves or another run lands while a dialog waits is not the hook's doing. */
  observe({ type }: Aside): void {
    if (type === "asking") this.reportWrites();
    if (type === "answered" && this.watch)
      this.startWatching(this.watch.extension, [...this.watch.versions.keys()]);
  }

  /** The hook gets an event of its own, as it may keep that for work that it does later. */
  private async runInCheckout(
    hook: ToolHook,
    event: ToolCallEvent | ToolResultEvent,
    ctx: ExtensionContext,
  ): Promise<unknown> {
    const { view } = this;
    const original = event.input;
    const shown =
      event.type === "tool_call" ? view.callInput(original) : view.resultInput(original);
    const ownEvent = { ...event, input: { ...shown } };
    try {
      return await hook(ownEvent as typeof event, withCwd(ctx, view.cwd));
    } finally {
      // In pi, the later hooks and the tool get what a hook changes in place.
      Object.assign(event, ownEvent, {
        input: view.backInProject(ownEvent.input, shown, original),
      });
    }
  }

  private startWatching(extension: LoadedExtension, files: string[]): void {
    this.watch = { extension, versions: new Map(files.map((file) => [file, versionOf(file)])) };
  }

  private reportWrites(): void {
    if (!this.watch) return;
    const { extension, versions } = this.watch;
    for (const [file, version] of versions) {
      if (versionOf(file) === version) continue;
      this.report({
        type: "realFileChanged",
        file,
        extension: extension.resolvedPath,
        isListed: isListed(extension, this.listed),
      });
    }
  }
}
