// What can be asked for. The model is sent this schema with every request, so each byte counts,
// and it stays plain for strict providers: no unions, no $ref, no enums but of strings.

import { type Static, type TObject, Type } from "typebox";
import {
  optionalFlag,
  optionalNumber,
  optionalText,
  optionalTexts,
  stringEnum,
} from "../protocol/schema-fields.ts";
import { THINKING_CHOICES } from "../protocol/thinking.ts";

export const SHAPE =
  'Use {"agent": "scout", "task": "..."}, or {"tasks": [{"agent": "scout", "task": "..."}, ...]}.';

export const SEE_HELP = 'To see all parameters, call subagents with {"action": "help"}.';

const ISOLATIONS = ["none", "worktree"] as const;

export const taskItem = Type.Object({
  agent: Type.String(),
  task: Type.String(),
  context: optionalText(),
  model: optionalText(),
  thinkingLevel: Type.Optional(stringEnum(THINKING_CHOICES)),
  timeoutMs: optionalNumber(),
  cwd: optionalText(),
  label: optionalText(),
  isolation: Type.Optional(stringEnum(ISOLATIONS)),
  apply: optionalFlag(),
  verify: optionalText(),
  outputSchema: optionalText(),
  after: optionalTexts("Labels of tasks to wait for"),
});

const attachment = Type.Object({
  name: Type.String(),
  content: Type.String(),
  encoding: Type.Optional(stringEnum(["utf8", "base64"])),
});

export const subagentParameters = Type.Object({
  agent: optionalText("Role name"),
  task: optionalText("What to do and what to report"),
  context: optionalText("What it needs to know"),
  tasks: Type.Optional(
    Type.Array(taskItem, {
      description: "Instead of agent and task; parallel. Top-level options are defaults",
    }),
  ),
  each: optionalTexts("One run per item, with {item} in task replaced"),
  eachFrom: optionalText("Shell command whose lines are the items"),
  job: optionalText("Path of a job file, instead of all else"),
  chain: optionalFlag("Run tasks in order; {previous} is the answer before"),
  race: optionalFlag("tasks are rivals; the first to pass wins"),
  background: optionalFlag("Return ids at once"),
  fork: optionalFlag("Start from this conversation"),
  model: optionalText("provider/id; omit to inherit"),
  thinkingLevel: Type.Optional(stringEnum(THINKING_CHOICES)),
  timeoutMs: optionalNumber("0: no limit"),
  maxCostUsd: optionalNumber("For the whole call"),
  cwd: optionalText(),
  label: optionalText(),
  isolation: Type.Optional(
    stringEnum(ISOLATIONS, "worktree: a private checkout, merged in once it completes"),
  ),
  apply: optionalFlag("false: keep isolated changes for review"),
  verify: optionalText("Shell command that must pass; failures go back to the subagent"),
  outputSchema: optionalText("JSON Schema of the answer"),
  attachments: Type.Optional(Type.Array(attachment)),
  cleanup: Type.Optional(stringEnum(["keep", "delete"], "The run's files, once delivered")),
});

// The rest is accepted, but left out of the declaration to keep it small. The action `help` shows
// these descriptions, and `/subagents run` takes its options from all the schemas of this file.

/** For a call, and for each of its tasks. */
export const undeclaredOptions = Type.Object({
  setup: optionalText("Shell command that readies an isolated checkout, such as npm install"),
  protect: optionalTexts("Paths that must not change, as in .gitignore"),
  review: optionalText("Role that must approve the change before it lands"),
  retries: optionalNumber("How often a failed check goes back to the subagent"),
  fallbackModels: optionalTexts("Models to go on with if the provider fails"),
  escalate: optionalTexts(
    "Models that take over in turn, once the retries are used up or it is stuck",
  ),
});

export const undeclaredOfCall = Type.Object({
  pilot: optionalNumber("Run only this many tasks, then pause and say what the rest would cost"),
  maxFailures: optionalNumber("Pause after this many failures in a row"),
  fresh: optionalFlag(
    "With job: start a new job. Otherwise, a file whose job is stored resumes it",
  ),
  judge: optionalText("With race: a role that picks the winner once all rivals have finished"),
  branch: optionalText("Land as commits on this branch, one a run, and not in the working tree"),
});

export const undeclaredOfTask = Type.Object({
  maxCostUsd: optionalNumber("A budget for this task alone"),
});

export const CALL_FIELDS = {
  ...subagentParameters.properties,
  ...undeclaredOptions.properties,
  ...undeclaredOfCall.properties,
};
export const TASK_FIELDS = {
  ...taskItem.properties,
  ...undeclaredOptions.properties,
  ...undeclaredOfTask.properties,
};
const { job, fresh, ...fieldsOfJobFile } = CALL_FIELDS;
export const JOB_FILE_FIELDS = fieldsOfJobFile;
export const CALL_KEYS: string[] = Object.keys(CALL_FIELDS);
export const TASK_KEYS: string[] = Object.keys(TASK_FIELDS);

export type TaskRequest = Static<TObject<typeof TASK_FIELDS>>;
export type SubagentRequest = Omit<Static<TObject<typeof CALL_FIELDS>>, "tasks"> & {
  tasks?: TaskRequest[];
};

/** Whether the call is a job of the project, and not a single run of the session. */
export const isJob = ({ tasks, each }: SubagentRequest): boolean => Boolean(tasks ?? each);
