// What pi-delegate needs of pi's user interface beyond the extension API.

import type { ExtensionContext, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

/** pi hands one UI object to every extension, so these methods replace its own for all of them. */
export function replaceDialogs(ui: ExtensionUIContext, methods: Partial<ExtensionUIContext>): void {
  Object.assign(ui, methods);
}

export function missingForDialogs(ctx: ExtensionContext): string[] {
  const { ui, hasUI } = ctx;
  const isReplaceable = ui === ctx.ui && Object.getOwnPropertyDescriptor(ui, "confirm")?.writable;
  return !hasUI || isReplaceable ? [] : ["one writable ctx.ui for all extensions"];
}

/** Whether a picker, an overlay or a dialog has the keys. Undefined on a pi that does not tell. */
export function isFocusAwayFromEditor(tui: TUI | undefined): boolean | undefined {
  const getFocused: unknown = tui && Reflect.get(tui, "getFocusedComponent");
  if (typeof getFocused !== "function") return undefined;

  const focused: object | null = getFocused.call(tui);
  // Every editor has this method, also one that an extension brings.
  return focused ? !("getText" in focused) : undefined;
}
