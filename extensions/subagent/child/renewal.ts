// Lets one process serve task after task. pi makes a new session, and runs the bridge afresh in it.
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Port } from "../protocol/channel.ts";
import { SERVE_COMMAND } from "../protocol/requests.ts";

/** The argument of the serve command in every session but the first. */
export const AGAIN = "again";

const MOST_RESIDENT_MB = 200;

export interface Line extends Port {
  /** Nothing more is heard or said on it. */
  hangUp?(): void;
  /** Absent for a child that has no process of its own. */
  setVariable?(name: string, value: string): void;
}

export function connectOverIpc(isFirst: boolean): Line {
  const leave = (): boolean => process.kill(process.pid, "SIGTERM");
  if (isFirst) process.once("disconnect", leave);
  if (isFirst && !process.connected) leave();

  let receiver: ((message: unknown) => void) | undefined;
  return {
    send: (message) => receiver && process.send?.(message, () => {}),
    listen(receive) {
      receiver = receive;
      process.on("message", receive);
    },
    setVariable(name, value) {
      process.env[name] = value;
    },
    hangUp() {
      if (receiver) process.off("message", receiver);
      receiver = undefined;
    },
  };
}

export async function renew(ctx: ExtensionCommandContext, line: Line): Promise<void> {
  if (process.memoryUsage.rss() > MOST_RESIDENT_MB * 2 ** 20) throw new Error("It has grown.");
  await ctx.waitForIdle();

  // After the answer to this request has gone out.
  setImmediate(() => {
    line.hangUp?.();
    ctx
      .newSession({
        // The command never returns.
        withSession: async (next) =>
          void next.sendUserMessage(`/${SERVE_COMMAND} ${AGAIN}`, { expandPromptTemplates: true }),
      })
      .catch(() => process.exit(1));
  });
}
