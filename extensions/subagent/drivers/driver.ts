// What a run needs from a child, whether that is pi or an outside agent.
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry } from "@earendil-works/pi-coding-agent";

export type ChildEvent =
  | { type: "started"; sessionId?: string }
  | { type: "text"; delta: string }
  | { type: "message"; message: AgentMessage }
  | { type: "call"; id: string; summary: string }
  | { type: "callEnd"; id: string; changedFiles: string[] }
  | { type: "usage"; usage: Usage; provider: string; model: string; final?: boolean }
  | { type: "nested"; results: unknown }
  | { type: "compacted"; entry: CompactionEntry; keptMessages: number }
  | { type: "note"; text: string };

export type Outcome = { answer: string } | { error: string };

export interface Listener {
  emit(event: ChildEvent): void;
  /** Asked before another model call. After a no, the child waits to be stopped. */
  mayProceed(): boolean;
}

export interface Child {
  /** Never rejects. May stay pending once the child is stopped. */
  outcome: Promise<Outcome>;
  /** Calls back once the message is in the child's conversation. Absent where steering is impossible. */
  steer?(text: string, taken: () => void): void;
  restrictTools(only: string[]): void;
  /** The end of stderr, as a sentence to put after the cause of a failure. */
  stderrTail(): string;
  /** Ends the child and all that it started. Resolves to the names of processes that it had left behind. */
  stop(how: "finished" | "interrupted"): Promise<string[]>;
}
