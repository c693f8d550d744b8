import type { Message } from "@earendil-works/pi-ai";
import type { VirtualModelStateData } from "@earendil-works/pi-coding-agent";
import type { Attachment } from "../briefing/attachments.ts";
import type { Assignment } from "../briefing/prompt.ts";
import type { Role } from "../config/role.ts";
import type { Settings } from "../config/settings.ts";
import type { Abilities, Boot, Driver, ModelChoice, OwnChoice } from "../drivers/driver.ts";
import type { Host } from "../host/host.ts";
import type { Sandbox } from "../process/sandbox.ts";
import type { Origin } from "../protocol/child-config.ts";
import type { Protection } from "../protocol/conditions.ts";
import type { Note } from "../protocol/notes.ts";
import type { Permissions } from "../protocol/permissions.ts";
import type { AnswerShape } from "./checks.ts";
import type { SandboxChoice } from "./sandbox.ts";
import type { Task } from "./tasks.ts";
import type { ToolChoice } from "./tools.ts";

export type CommandKind = "setup" | "verify";

/** One task, checked and resolved. It is frozen: what happens later belongs to the run. */
export interface Plan {
  readonly role: Role;
  readonly abilities: Abilities;
  readonly settings: Settings;
  readonly origin: Origin;
  /** What was asked for. */
  readonly task: Task;
  readonly assignment: Assignment;
  /** The working folder. Roles, notes and trust come from the project, and not from here. */
  readonly cwd: string;
  readonly boot: Boot;
  /** Absent for a child with a model of its own. */
  readonly choice?: ModelChoice;
  readonly ownChoice?: OwnChoice;
  /** The models to go on with, in this order, when a provider fails. */
  readonly fallbacks: readonly ModelChoice[];
  /** The models that take over, in this order, when the retries are used up or the child is stuck. */
  readonly escalation: readonly ModelChoice[];
  /** The role's prompt, with its skills as they are now. */
  readonly systemPrompt: () => string;
  readonly shape?: AnswerShape;
  /** Shell commands that ready its checkout. */
  readonly setup: readonly string[];
  /** Shell commands that must pass. */
  readonly verify: readonly string[];
  /** The program and arguments that start a shell elsewhere for its checks. Empty if they run here. */
  readonly checkOn: readonly string[];
  /** The paths that its changes must leave alone. */
  readonly protect: readonly Protection[];
  /** Those that must approve its work: the role's, and then the call's. */
  readonly reviewers: readonly PlannedOptions[];
  /** Picks the winner of its race. */
  readonly judge?: PlannedOptions;
  readonly limits: Readonly<{ timeoutMs: number; turns?: number; costUsd?: number }>;
  readonly tools: ToolChoice;
  readonly permissions: Permissions;
  readonly sandbox: SandboxChoice;
  /** It gets a checkout of its own. */
  readonly isIsolated: boolean;
  /** With isolation: its changes land once it completes. */
  readonly applies: boolean;
  /** How often an objection to its work goes back to the child. */
  readonly retries: number;
  /** Levels of delegation that remain below the child. */
  readonly levelsBelow: number;
  readonly memoryFile?: string;
  readonly attachments: readonly Attachment[];
  /** Set for a fork: the parent's conversation. Its follow-ups go on from their own transcript. */
  readonly fork?: Message[];
  /** For a fork: what routers have stored in that conversation. */
  readonly routerStates: readonly VirtualModelStateData[];
  readonly background: boolean;
  readonly notes: readonly Note[];
}

/** The part of a plan that does not depend on the words of its task. */
export type PlannedOptions = Omit<
  Plan,
  "task" | "assignment" | "attachments" | "fork" | "routerStates"
>;

/** The services that planning consults. */
export interface PlanningContext {
  host: Host;
  drivers: Pick<Driver, "abilities">;
  sandbox: Sandbox;
}
