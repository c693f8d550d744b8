// Decides which of a run's processes clean-up spares.
import { RELAY_SERVERS } from "../config/shared-servers.ts";
import { carries, type Marks, type ProcessInfo, pipesOf } from "./process-table.ts";

export interface KeepPolicy {
  /** From `keepProcesses`. */
  patterns: readonly string[];
  /** The run sees a read-only project or a checkout. A server would go on showing that to its users. */
  isConfined: boolean;
}

/** What one run keeps, among the processes that carry its marks. */
export interface KeepRule extends KeepPolicy {
  marks: Marks;
}

/** A pattern is a process's name or the first words of its command, with or without the program's folder. */
function matches(patterns: readonly string[], info: ProcessInfo): boolean {
  const command = info.command();
  const forms = [info.name, command, command.replace(/^\S*\//, "")];
  return patterns.some((pattern) => {
    const parts = pattern.split(/\*+/).map((part) => part.replace(/[^\w\s]/g, "\\$&"));
    const expression = new RegExp(`^${parts.join(".*")}( |$)`, "s");
    return pattern !== "" && forms.some((form) => expression.test(form));
  });
}

/** `rules` has the child's own first, and then those of the runs below it. */
export function verdictOn(
  info: ProcessInfo,
  rules: readonly KeepRule[],
  groupTag = "",
): "kept" | "confined" | undefined {
  // A tmux client has the same command as the server that it started.
  if (info.name === "tmux: client") return undefined;
  const rule = rules.findLast(
    ({ marks }, index) => index === 0 || groupTag.startsWith(marks.tag) || carries(info, marks),
  );
  if (!rule || !matches(rule.patterns, info)) return undefined;
  return rule.isConfined && !matches(RELAY_SERVERS, info) ? "confined" : "kept";
}

/** Knows a server's processes that are no longer below it: a pane's daemon, or ssh's ProxyCommand. */
export function belongsTo(server: ProcessInfo): (info: ProcessInfo) => boolean {
  const pane = new RegExp(` (TMUX=\\S*,${server.pid},|STY=${server.pid}\\.)`);
  const held = pipesOf(server);
  return (info) =>
    pane.test(info.environment()) ||
    pipesOf(info, ["0", "1"]).filter((pipe) => held.includes(pipe)).length === 2;
}
