// Opens the overlays.

import { join } from "node:path";
import { applyChanges, diffOf } from "../actions/changes.ts";
import { send } from "../actions/control.ts";
import type { Targets } from "../actions/find-changes.ts";
import { listRuns } from "../actions/list.ts";
import { THE_USER } from "../actions/waiting.ts";
import type { Engine } from "../engine/engine.ts";
import { isLive } from "../protocol/result.ts";
import type { Run } from "../runs/run.ts";
import { Refusal } from "../util/errors.ts";
import { type DiffActions, DiffView } from "./diff-view.ts";
import { OVERLAY } from "./frame.ts";
import { type ListPlace, type Opening, RunList } from "./run-list.ts";
import { resumeAsUser } from "./start.ts";
import type { Subject } from "./subject.ts";
import { WatchView } from "./watch.ts";

export async function sendAsUser(
  engine: Engine,
  run: Run,
  text: string,
  model?: string,
): Promise<string> {
  engine.pusher.resume();
  const reply = await send(engine, run, text, THE_USER, engine.host.user.isPresent, model);
  return reply.results.some(isLive) ? `${run.record.id} continues in the background.` : reply.text;
}

export function showWatch(engine: Engine, subject: Subject): Promise<void> {
  return engine.host.user.ui.custom<void>(
    (tui, theme, _keys, close) =>
      new WatchView(tui, theme, engine.supervisor, subject, {
        close,
        send: (to, text) => sendAsUser(engine, to, text),
      }),
    OVERLAY,
  );
}

/** Without a terminal, returns the text in place of showing it. */
export async function showDiff(engine: Engine, targets: Targets): Promise<string | undefined> {
  const { user } = engine.host;
  let diff = diffOf(engine, targets);
  if (!user.hasTerminal) return `${diff.heading}\n${diff.patch}`;

  const apply: DiffActions["apply"] = async (names) => {
    if (diffOf(engine, targets).patch !== diff.patch)
      throw new Refusal(
        "Nothing was applied, as the changes are no longer these. Open them again.",
      );

    // A relative path would first be looked for below pi's own folder.
    const [root = "", ...otherRoots] = diff.roots;
    const paths = otherRoots.length > 0 ? names : names.map((name) => join(root, name));
    const text = await applyChanges(engine, targets, { paths, isUser: true });
    diff = diffOf(engine, targets);
    return { text, heading: diff.heading };
  };
  await user.ui.custom<void>(
    (tui, theme, _keys, close) => new DiffView(tui, theme, diff, { apply, close }),
    OVERLAY,
  );
  return undefined;
}

export async function showRuns(engine: Engine, jobId?: string): Promise<string | undefined> {
  const { user } = engine.host;
  if (!user.hasTerminal) return listRuns(engine);

  const place: ListPlace = { jobId, unfolded: new Map() };
  const actions = {
    send: (to: Run, text: string) => sendAsUser(engine, to, text),
    resume: (id: string, message: string) => resumeAsUser(engine, id, { message }),
  };
  for (;;) {
    const next = await user.ui.custom<Opening | undefined>(
      (tui, theme, _keys, close) => new RunList(tui, theme, engine, { ...actions, close }, place),
      OVERLAY,
    );
    if (!next) return undefined;
    await (next.view === "watch" ? showWatch(engine, next.subject) : showDiff(engine, next.id));
  }
}
