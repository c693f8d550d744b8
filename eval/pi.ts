// Runs a real pi, with the user's own models and credentials, in a fresh copy of the project.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { execa } from "execa";
import type { SubagentRequest } from "../extensions/subagent/planning/request.ts";
import type { FinishedRun } from "./extensions/direct-call.ts";
import { makeProject } from "./project.ts";
import type { Exchange } from "./score.ts";

const ROOT = resolve(import.meta.dirname, "..");
const PI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
/** The model sees the same prompt and tools, whatever the user has installed. */
const PLAIN = ["--mode", "json", "--no-session", "--no-context-files", "--no-skills"];
const TOOLS = ["--tools", "read,bash,edit,write,subagent,subagents"];

export interface Setup {
  /** Unset, it is pi's default model. */
  model?: string;
  /** Gets the project, and a file for each case with all that the model said. */
  folder: string;
  /** Leaves out the user's extensions, and with them any provider that they add. */
  isBare?: boolean;
  env?: Record<string, string>;
}

export const projectOf = ({ folder }: Setup): string => join(folder, "project");

async function runPi(setup: Setup, extension: string, prompts: string[], env: object = {}) {
  await makeProject(projectOf(setup));
  const args = [
    ...[PI, ...PLAIN, ...TOOLS],
    ...["-e", ROOT, "-e", join(ROOT, "eval/extensions", extension)],
    ...(setup.isBare ? ["--no-extensions"] : []),
    ...(setup.model ? ["--model", setup.model] : []),
    ...["--", ...prompts],
  ];
  const { stdout, stderr } = await execa(process.execPath, args, {
    cwd: projectOf(setup),
    env: { ...setup.env, ...env },
    stdin: "ignore",
    reject: false,
  });

  const events = stdout.split("\n").flatMap((line) => (line[0] === "{" ? JSON.parse(line) : []));
  const replies: AssistantMessage[] = events.flatMap(({ type, message }) =>
    type === "message_end" && message.role === "assistant" ? message : [],
  );
  return { replies, stderr };
}

/** A provider's failure is thrown, so that it is never scored as the model's answer. */
export async function firstReply(
  setup: Setup,
  name: string,
  prompt: string,
  earlier: Exchange[] = [],
): Promise<AssistantMessage> {
  const { replies, stderr } = await runPi(setup, "first-reply.ts", [prompt], {
    PI_DELEGATE_EVAL_EARLIER: JSON.stringify(earlier),
  });
  const reply = replies.find(({ stopReason }) => !["error", "aborted"].includes(stopReason));
  if (!reply) throw new Error(`The model did not answer. ${replies[0]?.errorMessage ?? stderr}`);

  writeFileSync(join(setup.folder, `${name}.json`), JSON.stringify({ prompt, reply }, null, 2));
  return reply;
}

/** The main model is asked only the `opening`, if there is one. */
export async function directCall(
  setup: Setup,
  name: string,
  request: SubagentRequest,
  opening?: string,
): Promise<FinishedRun[]> {
  const file = join(setup.folder, `${name}.json`);
  rmSync(file, { force: true });
  const command = `/direct-call ${JSON.stringify({ request, file })}`;
  const { stderr } = await runPi(setup, "direct-call.ts", opening ? [opening, command] : [command]);
  if (!existsSync(file)) throw new Error(`pi did not make the call. ${stderr}`);

  const { runs, error }: { runs: FinishedRun[]; error?: string } = JSON.parse(
    readFileSync(file, "utf8"),
  );
  if (error) throw new Error(error);
  const unanswered = runs.find(({ usage, status }) => status === "failed" && !usage.totalTokens);
  if (unanswered) throw new Error(`The model did not answer. ${unanswered.error}`);
  return runs;
}
