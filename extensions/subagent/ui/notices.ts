// How a command speaks to the user.

import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Engine } from "../engine/engine.ts";
import { inert, messageOf } from "../text/format.ts";

/** pi would wrap a list item to the margin, which scrambles a listing on a narrow screen. */
function hang(line: string): string {
  const [lead] = /^( {2}|- |\d+\. )/.exec(line) ?? [];
  if (!lead) return line;
  const parts = wrapTextWithAnsi(line.slice(lead.length), process.stdout.columns - 4 - lead.length);
  return lead + parts.join(`\n${" ".repeat(lead.length)}`);
}

export async function say(
  { host }: Engine,
  text: string,
  kind: "info" | "error" = "info",
): Promise<void> {
  await host.ready;
  await host.user.tell(
    host.user.hasTerminal ? inert(text).replace(/.+/g, hang) : inert(text),
    kind,
  );
}

/** For work that outlasts the command, which must return for the user to go on typing. */
export function reportLater(engine: Engine, work: Promise<string | undefined>): void {
  // If saying it fails too, the session has ended and there is nobody to tell.
  work
    .catch(messageOf)
    .then((text) => (text ? say(engine, text) : undefined))
    .catch(() => {});
}
