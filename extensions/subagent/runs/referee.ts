// A reviewer or a judge. It goes through the pipeline like any run, but belongs to the run that
// consults it: it waits for no slot, spends that run's money, is shown below it and ends with it.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { contentText } from "@earendil-works/pi-ai";
import type { Access } from "../checkout/access.ts";
import type { Plan, PlannedOptions } from "../planning/plan.ts";
import { chooseSandbox } from "../planning/sandbox.ts";
import { note } from "../protocol/notes.ts";
import { untracked } from "../workspace/workspace.ts";
import type { Services, Work } from "./attempt.ts";
import { newRecord } from "./new-record.ts";
import { Run } from "./run.ts";
import type { RunEvent } from "./state.ts";

export interface Consultation {
  referee: PlannedOptions;
  /** Tells it from the others that this round consults, such as `review-2`. */
  name: string;
  /** What it is shown as. */
  title: string;
  /** The way to the tree that it reads. */
  access: Access;
  /** Files that the message names go in `dir`. */
  message(dir: string): string;
}

/** `last` is its final message, which a verdict has to open. */
export type Opinion = { answer: string; last: string } | { error: string };

async function planFor(
  { referee, title, access: { detour } }: Consultation,
  { task: { isOfJob } }: Plan,
  services: Services,
): Promise<Plan> {
  const trees = detour ? [detour.real, detour.copy] : [];
  const guardedFolders = [...new Set([...referee.permissions.guardedFolders, ...trees])];
  const permissions = { ...referee.permissions, guardedFolders };
  return {
    ...referee,
    permissions,
    sandbox: await chooseSandbox({ ...referee, permissions }, services),
    // In a checkout, nothing that it started may outlast its answer.
    isIsolated: detour !== undefined,
    task: { agent: referee.role.name, task: title, isOfJob },
    assignment: { task: title },
    attachments: [],
    routerStates: [],
  };
}

function passOn({ run, limits }: Work, referee: Run, event: RunEvent): void {
  if (event.type === "text" || event.type === "callOutput") return;
  run.apply({ type: "nested", results: [referee.summary()] });
  if (event.type === "dialog" || event.type === "outage") run.apply(event);
  if (event.type !== "usage") return;

  run.amend({ refereesUsd: (run.record.refereesUsd ?? 0) + event.usage.cost.total });
  run.apply(event);
  if (!event.final) limits.checkCost();
}

/** Resolves to nothing if the run that consults it is stopped. */
export async function consult(
  work: Work,
  services: Services,
  consultation: Consultation,
): Promise<Opinion | undefined> {
  const { run, limits } = work;
  const { store, host } = services;
  const { id, round, background } = run.record;
  const plan = await planFor(consultation, work.plan, services);
  limits.checkCost();
  if (run.decided.aborted) return undefined;

  const dir = join(run.dir, `${consultation.name}.${round}`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const task = consultation.message(dir);
  let last = "";
  const changed = (referee: Run, event: RunEvent): void => {
    if (event.type === "message" && event.message.role === "assistant")
      last = contentText(event.message.content).trim() || last;
    run.guarded(() => passOn(work, referee, event));
  };
  // Gates tell calls apart by the id and the round of their run.
  const identity = { id: `${id}-${consultation.name}${round > 1 ? `.${round}` : ""}`, round: 1 };
  const record = { ...newRecord(plan, identity, undefined), background };
  const referee = new Run(record, dir, { store, projectDir: host.projectDir, changed });

  const stop = (): void => referee.stop("killed", `Stopped along with ${id}.`);
  run.decided.addEventListener("abort", stop);
  referee.apply({ type: "begin", at: Date.now() });
  referee.note(...plan.notes);
  try {
    const workspace = { ...untracked(), access: consultation.access };
    await limits.offTheClock(() => work.performBelow(referee, plan, workspace, { task }));
  } finally {
    run.decided.removeEventListener("abort", stop);
    referee.stop("failed", "A fault in pi-delegate: the run ended without a verdict.");
    store.releaseTranscript(dir);
    referee.apply({ type: "end", at: Date.now() });
  }

  const { status, output, error, notes, agent } = referee.record;
  const news = notes.filter((text) => !run.record.notes.includes(text));
  run.note(...news.map((text) => note("course", `${agent}: ${text}`)));
  if (run.decided.aborted) return undefined;
  return status === "completed"
    ? { answer: output, last: last || output }
    : { error: error ?? `It ended as ${status}.` };
}
