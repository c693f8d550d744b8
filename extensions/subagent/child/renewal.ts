// Lets one process serve task after task. pi makes a new session, and runs the bridge afresh in it.
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { reportGroups } from "../process/groups.ts";
import type { Port } from "../protocol/channel.ts";
import { SERVE_COMMAND } from "../protocol/requests.ts";
import { Refusal } from "../util/errors.ts";

/** The argument of the serve command in every session but the first. */
export const AGAIN = "again";

const MOST_RESIDENT_MB = 200;

export interface ParentPort extends Port {
  /** Stops sending and receiving, so that the next session can connect. */
  close?(): void;
  /** Absent for a child that has no process of its own. */
  setVariable?(name: string, value: string): void;
}

export function connectOverIpc(isFirst: boolean): ParentPort {
  const leave = (): boolean => process.kill(process.pid, "SIGTERM");
  if (isFirst) {
    process.once("disconnect", leave);
    if (!process.connected) leave();
    reportGroups((group) => process.send?.({ group }, () => {}));
  }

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
    close() {
      if (receiver) process.off("message", receiver);
      receiver = undefined;
    },
  };
}

export async function renew(ctx: ExtensionCommandContext, port: ParentPort): Promise<void> {
  if (process.memoryUsage.rss() > MOST_RESIDENT_MB * 2 ** 20) throw new Refusal("It has grown.");
  await ctx.waitForIdle();

  // The session is replaced only after the answer to this request has gone out.
  setImmediate(() => {
    port.close?.();
    ctx
      .newSession({
        // The serve command never returns, so it is not awaited.
        withSession: async (next) =>
          void next.sendUserMessage(`/${SERVE_COMMAND} ${AGAIN}`, { expandPromptTemplates: true }),
      })
      .catch(() => process.exit(1));
  });
}
