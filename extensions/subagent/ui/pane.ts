import { execa } from "execa";
import { remarkLine, remarksOf } from "../actions/inspection.ts";
import { headerLine } from "../delivery/report.ts";
import type { Run } from "../runs/run.ts";
import { onProgress } from "../scheduling/progress.ts";
import type { Supervisor } from "../scheduling/supervisor.ts";
import { followTranscript, transcriptPath } from "../store/transcript.ts";
import { inert, oneLine } from "../text/format.ts";
import { Failure, Refusal } from "../util/errors.ts";

/**
 * Follows a run in a tmux pane until it ends. With -I, tmux shows what it reads on stdin in a pane
 * that has no process, so there is no command line to quote and nothing to leave running.
 */
export async function watchInPane(supervisor: Supervisor, run: Run): Promise<undefined> {
  const { TMUX, TMUX_PANE } = process.env;
  if (!TMUX || !TMUX_PANE)
    throw new Refusal(
      `pi is not running inside tmux. Use /subagents watch ${run.record.id} instead.`,
    );
  const tmux = execa("tmux", ["split-window", "-d", "-I", "-t", TMUX_PANE], { reject: false });
  const readMore = followTranscript(transcriptPath(run.dir));
  const show = (lines: string[]): boolean =>
    tmux.stdin.write(lines.map((line) => `${line}\n`).join(""));
  const showMore = (): boolean => show(readMore().flatMap(remarksOf).map(remarkLine));

  show([`Following ${run.record.id}`]);
  const stop = onProgress(supervisor, showMore);
  await Promise.race([run.ended, tmux]);
  stop();
  showMore();
  show([
    inert(`${headerLine(run.summary())}\n${run.record.error ?? ""}`),
    "Close this pane with the tmux prefix, then x.",
  ]);
  tmux.stdin.end();
  const { failed, stderr } = await tmux;
  if (failed && stderr)
    throw new Failure("ERR_DELEGATE_CHILD", `tmux could not show the pane: ${oneLine(stderr)}`);
}
