// The words that a child is given, beside its role's own prompt.

import { contentText, type Message } from "@earendil-works/pi-ai";
import { MEMORY_TOOL, QUESTION_TOOL, SUBMIT_TOOL } from "../protocol/tool-policy.ts";

const PREVIOUS = "{previous}";

export interface Assignment {
  task: string;
  context?: string;
  /** It is added to `context` only when the run starts, so that a thousand runs can share that string. */
  item?: string;
}

/** The facts about a run that its child is told. */
export interface GuidanceOptions {
  readOnly: boolean;
  /** Levels of delegation that remain below the child. */
  levelsBelow: number;
  /** Set when the role has a memory. */
  notes?: string;
  canRemember: boolean;
  canAsk: boolean;
  canSubmit: boolean;
  schema?: object;
  verify: readonly string[];
  /** What it is told of `protect` and `review`. */
  acceptance: string;
  isIsolated: boolean;
  discardsWrites: boolean;
}

export function tagged(tag: string, text: string): string {
  return `<${tag}>\n${text}\n</${tag}>`;
}

export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}

/** Adds the answers of the tasks that came before. Of several, each says whose it is. */
export function withAnswersBefore(
  assignment: Assignment,
  answers: { label: string; text: string }[],
): Assignment {
  if (answers.length === 0) return assignment;
  const texts = answers.map(({ label, text }) =>
    answers.length > 1 ? `The answer of ${label}:\n${tagged("answer", text)}` : text,
  );
  const answer = paragraphs(...texts);

  const { task, context } = assignment;
  if (!task.includes(PREVIOUS) && !context?.includes(PREVIOUS))
    return { ...assignment, context: paragraphs(context, answer) };
  // The replacement is a function, so that `$&` in the answer stays text.
  return {
    ...assignment,
    task: task.replaceAll(PREVIOUS, () => answer),
    context: context?.replaceAll(PREVIOUS, () => answer),
  };
}

export function firstMessage(
  { task, context, item }: Assignment,
  diff: string | undefined,
  attachments: string[],
): string {
  const background = paragraphs(
    context,
    item,
    diff && tagged("git_diff", diff),
    attachments.length > 0 && `Attached files:\n${attachments.join("\n")}`,
  );
  return paragraphs(background && tagged("context", background), task);
}

function howToAnswer({ schema, canSubmit }: GuidanceOptions): string {
  if (!schema) return "Only your last message is passed back, so make it complete.";
  if (canSubmit)
    return `Hand in your answer with the ${SUBMIT_TOOL} tool. Nothing else is passed back.`;
  return `Your last message must be JSON alone, and fit this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function guidance(options: GuidanceOptions): string {
  const { readOnly, levelsBelow, notes, canRemember, canAsk, isIsolated, discardsWrites, verify } =
    options;
  return paragraphs(
    canAsk
      ? `Another agent handed you this task. If you cannot go on without its decision, use ${QUESTION_TOOL}.`
      : "Another agent handed you this task, and nobody can answer questions while you work.",
    howToAnswer(options),
    verify.length > 0 &&
      `When you have answered, your work is checked with: ${verify.join(" && ")}`,
    options.acceptance,
    readOnly && "You are read-only: do not create, change or delete files in the project.",
    discardsWrites &&
      "Tests and builds may write there, but whatever a command writes is thrown away, so build and test in one command.",
    isIsolated &&
      !readOnly &&
      "You work in a private checkout. Your changes are merged into the project for you, except those to files that git ignores. There is no need to commit.",
    levelsBelow > 0 &&
      `You may use the subagent tool. Levels of delegation remaining below you: ${levelsBelow}.`,
    notes && `Notes from earlier runs of your role:\n${tagged("memory", notes)}`,
    canRemember &&
      `Use the ${MEMORY_TOOL} tool for a fact that later runs of your role should know.`,
  );
}

/** A fork and an outside agent keep their system prompt, so the role comes with the first message. */
export function roleAsMessage(
  systemPrompt: string,
  guidanceText: string,
  forkTools?: string[],
): string {
  const forked =
    "You are now a subagent, forked from the conversation above. Do only the task below.";
  const tools = `Tools that you may use: ${forkTools?.join(", ") || "none"}. Any other is refused.`;
  return tagged("role", paragraphs(forkTools && `${forked} ${tools}`, systemPrompt, guidanceText));
}

/** An earlier conversation as text, for an outside agent that cannot load it. */
export function recap(history: Message[]): string {
  const lines = history.flatMap(({ role, content }) =>
    role === "toolResult" ? [] : `${role}: ${contentText(content)}`,
  );
  return lines.length > 0 ? `${tagged("earlier_conversation", paragraphs(...lines))}\n\n` : "";
}

export function conflictMessage(files: string[]): string {
  return `The project changed while you worked, and your changes conflict with it in:
${files.join("\n")}

Your checkout now has both. Between conflict markers, the project's version comes first and yours second. Where one side deleted a file, the other side's is there, and of a binary file the project's. Edit these files so that both intents hold and no marker is left. Then give your whole report again.`;
}

export function failedCheckMessage(
  command: string,
  output: string,
  isMerged: boolean,
  ranOn?: string,
): string {
  const where = isMerged
    ? " Your checkout now also holds what has changed in the project meanwhile."
    : "";
  const elsewhere = ranOn
    ? `\nIt ran on ${ranOn}, in a fresh copy without .git, ignored files or your environment.`
    : "";
  return `The check failed: ${command}${elsewhere}
${tagged("end_of_output", output)}

Mend the cause, and do not weaken the check.${where} Then give your whole answer again.`;
}

export function misfitMessage(reasons: string[], canSubmit: boolean): string {
  const again = canSubmit
    ? `Hand it in with the ${SUBMIT_TOOL} tool.`
    : "Answer again, with JSON alone.";
  return `Your answer does not fit the schema:\n${reasons.map((reason) => `- ${reason}`).join("\n")}\n\n${again}`;
}

export function wrapUpMessage(resource: string): string {
  return `You are about to run out of ${resource}. Stop working now, and give your answer in this turn: report what is done and what is left.`;
}
