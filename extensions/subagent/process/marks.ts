import { randomInt, randomUUID } from "node:crypto";
import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";
import { execaSync } from "execa";
import { type Marks, TAG_VARIABLE } from "./process-table.ts";
import { system } from "./system.ts";

/** Each depth marks another resource limit, so that a nested parent leaves its ancestors' marks in place. */
const IDLE_LIMITS = ["locks", "rss", "rttime"];

function canRun(program: string, cwd: string): boolean {
  const folders = program.includes("/") ? [""] : (process.env.PATH?.split(delimiter) ?? []);
  return folders.some((folder) => {
    try {
      accessSync(resolve(cwd, folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** Hands out the marks of one session's children. */
export class Marker {
  /** A nested parent extends its own tag, for its ancestors to find. */
  private readonly tag =
    `${/^[\w/-]+$/.exec(process.env[TAG_VARIABLE] ?? "")?.[0] ?? ""}${randomUUID()}/`;
  private readonly limit = String(randomInt(1e11, 9e11));
  private marked = 0;
  private canSetLimit: boolean | undefined;

  constructor(private readonly depth: number) {}

  next(): Marks {
    const number = String(++this.marked);
    return { tag: `${this.tag}${number}/`, limit: this.limit + number.padStart(7, "0") };
  }

  /** Node cannot set a limit, so prlimit does, before the command can fork. Without it, the tag is the only mark. */
  withLimit(command: readonly string[], cwd: string, { limit }: Marks): readonly string[] {
    // A missing program is to be reported as such, and not as a failure of prlimit.
    if (system().processes !== "/proc" || !canRun(command[0] ?? "", cwd)) return command;

    const args = [`--${IDLE_LIMITS[this.depth] ?? IDLE_LIMITS.at(-1)}=${limit}:`, "--"];
    this.canSetLimit ??= !execaSync("prlimit", [...args, "/bin/sh", "-c", ":"], {
      cwd: "/",
      reject: false,
      stdio: "ignore",
    }).failed;
    return this.canSetLimit ? ["prlimit", ...args, ...command] : command;
  }
}
