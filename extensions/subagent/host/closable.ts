// pi's `custom` and `editor` dialogs take no abort signal. These do.
import { ExtensionEditorComponent, type ExtensionUIContext } from "@earendil-works/pi-coding-agent";

type Custom<Result> = Parameters<typeof custom<Result>>;
declare const custom: ExtensionUIContext["custom"];

export async function closableCustom<Result>(
  ui: ExtensionUIContext,
  factory: Custom<Result>[0],
  options: Custom<Result>[1],
  signal: AbortSignal,
): Promise<Result> {
  let close = (): void => {};
  const onAbort = (): void => close();
  signal.addEventListener("abort", onAbort);

  try {
    const answer = await ui.custom<Result | undefined>((tui, theme, keys, done) => {
      close = () => done(undefined);
      return factory(tui, theme, keys, done);
    }, options);
    // The hook must not take the closing for an answer.
    signal.throwIfAborted();
    return answer as Result;
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
}

export function closableEditor(
  ui: ExtensionUIContext,
  title: string,
  text: string | undefined,
  signal: AbortSignal,
): Promise<string | undefined> {
  return closableCustom<string | undefined>(
    ui,
    (tui, _theme, keys, done) =>
      new ExtensionEditorComponent(tui, keys, title, text, done, () => done(undefined)),
    undefined,
    signal,
  );
}
