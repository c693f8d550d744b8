// All that a run was asked to do, over its rounds, without a word of the child's own.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Assignment, firstMessage, paragraphs } from "../briefing/prompt.ts";
import type { Plan } from "../planning/plan.ts";
import type { Run } from "./run.ts";

export class Instructions {
  text = "";
  private readonly file: string;

  constructor(
    private readonly run: Run,
    private readonly plan: Plan,
    private readonly earlier: Run[],
  ) {
    this.file = join(run.dir, "instructions.md");
  }

  /** Call with what this round is given. */
  begin(assignment: Assignment): void {
    const { run, plan, earlier, file } = this;
    if (!this.isWanted) return;

    if (existsSync(file)) this.text = readFileSync(file, "utf8");
    else for (const { record } of earlier) this.add(record.task);
    const attachments = plan.attachments.map(({ name }) => join(run.dir, "attachments", name));
    this.add(firstMessage(assignment, undefined, attachments), earlier.at(-1)?.record.question);
  }

  add(message: string, question?: string): void {
    if (!this.isWanted || !message) return;
    const lead = question ? `To the question "${question}" the answer was:` : "Added later:";
    const added = this.text ? `\n\n${paragraphs(lead, message)}` : message;
    this.text += added;
    this.run.onDisk(() => appendFileSync(this.file, added, { mode: 0o600 }));
  }

  private get isWanted(): boolean {
    return this.plan.reviewers.length > 0;
  }
}
