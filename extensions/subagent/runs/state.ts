// The life of a run, as a pure function: queued -> running -> one ending.

import { resolve } from "node:path";
import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import type { ChildEvent, Outcome } from "../drivers/driver.ts";
import { type Note, note, withNote } from "../protocol/notes.ts";
import { type Changes, type Ending, isLive, resultsIn, runKey } from "../protocol/result.ts";
import { addUsage } from "../protocol/usage.ts";
import type { RunRecord } from "../store/record.ts";
import { KB, MB } from "../text/format.ts";
import { reportedAfterStop, withNoneLive } from "./descendants.ts";

// Bounds on what a run keeps in memory. Its transcript has the rest.
const MAX_EARLIER_TEXT = 32 * KB;
const MAX_STREAMED_TEXT = MB;
const MAX_TOOL_CALLS = 50;

const MAX_CHILDREN = 32;

/** An answer stays handed in until the record says this, so that no crash before then has it paid for again. */
const COMPLETED = { status: "completed", isHandedIn: undefined } as const;

export interface RunState {
  record: RunRecord;
  /** The record holds only their text. */
  notes: readonly Note[];
  /** Text of the message that is still arriving. */
  streaming: string;
  openCalls: { id: string; summary: string; output?: string }[];
  /** A script waits for it, so no card in the chat shows it. */
  isUnseen?: boolean;
  /** The first reason to stop. It becomes the ending once the child is gone. */
  verdict?: { status: Ending } & Partial<
    Pick<RunRecord, "error" | "output" | "isData" | "isHandedIn" | "question" | "options">
  >;
  waitsForUser?: boolean;
  /** What it waits for: a provider, or its turn to land. */
  waiting?: string;
  /** Why its provider counts as down, unless a model has answered since. */
  outage?: string;
}

/** The endings that are not the child's own outcome. */
export type Stop = Exclude<Ending, "completed" | "needs_input">;

export type Amendment = Partial<
  Pick<
    RunRecord,
    | "job"
    | "model"
    | "escalations"
    | "output"
    | "isHandedIn"
    | "verify"
    | "review"
    | "refereesUsd"
    | "cutShort"
    | "hasGaps"
  >
> & {
  setup?: Partial<RunRecord["setup"]>;
};

export type RunEvent =
  | ChildEvent
  | { type: "begin"; at: number }
  | { type: "outcome"; outcome: Outcome }
  | { type: "stop"; status: Stop; reason: string }
  | { type: "dialog"; isOpen: boolean }
  | { type: "waiting"; reason: string | undefined }
  | { type: "outage"; cause: string | undefined }
  | { type: "amend"; facts: Amendment }
  | { type: "changes"; changes: Changes | undefined; files?: string[] }

  /** The question that the run ended with will get no answer. */
  | { type: "dismiss"; reason: string }
  | { type: "end"; at: number }
  /** A run that seemed lost had landed its changes, and completed with this answer. */
  | { type: "landed"; answer: { text: string; isData?: boolean }; caveats: string[] }
  | { type: "detach" }
  | { type: "unseen" }
  | { type: "settle"; delivery: "delivered" | "skipped"; at: number };

export function initialState(record: RunRecord): RunState {
  const notes = record.notes.map((text) => note("setup", text));
  return { record, notes, streaming: "", openCalls: [] };
}

function verdictOn(outcome: Outcome): RunState["verdict"] {
  switch (outcome.kind) {
    case "answer":
      return { ...COMPLETED, output: outcome.text, isData: outcome.isData };
    case "question": {
      const { question, options } = outcome;
      return { status: "needs_input", question, options: options.length > 0 ? options : undefined };
    }
    case "stuck":
      return { status: "killed", error: outcome.error };
    case "failure":
      return { status: "failed", error: outcome.error };
  }
}

/** The record with the work in flight folded in, as it is stored and handed over. */
export function snapshot({ record, streaming, openCalls }: RunState): RunRecord {
  const toolCalls = [...record.toolCalls, ...openCalls.map(({ summary }) => summary)].slice(
    -MAX_TOOL_CALLS,
  );
  return { ...record, toolCalls, output: [record.output, streaming].filter(Boolean).join("\n\n") };
}

const union = (a: string[], b: string[]): string[] => [...new Set([...a, ...b])];

function withRecord(state: RunState, changes: Partial<RunRecord>): RunState {
  return { ...state, record: { ...state.record, ...changes } };
}

function noting(state: RunState, added: Note): RunState {
  const notes = withNote(state.notes, added);
  if (notes === state.notes) return state;
  return withRecord({ ...state, notes }, { notes: notes.map(({ text }) => text) });
}

function afterAssistant(state: RunState, message: AssistantMessage): RunState {
  const { output, turns } = state.record;
  const text = contentText(message.content) || state.streaming;
  // What it says once more moves to the end, and is not there twice.
  const earlier = `\n\n${output.slice(-MAX_EARLIER_TEXT)}\n\n`
    .replace(`\n\n${text}\n\n`, "\n\n")
    .slice(2, -2);
  return withRecord(
    { ...state, streaming: "" },
    {
      output: text ? [earlier, text].filter(Boolean).join("\n\n") : output,
      turns: message.stopReason === "error" ? turns : turns + 1,
    },
  );
}

function progress(state: RunState, event: RunEvent): RunState {
  const { record, streaming, openCalls } = state;
  switch (event.type) {
    case "text":
      return streaming.length < MAX_STREAMED_TEXT
        ? { ...state, streaming: streaming + event.delta }
        : state;
    case "message":
      return event.message.role === "assistant" ? afterAssistant(state, event.message) : state;
    case "call":
      return { ...state, openCalls: [...openCalls.filter(({ id }) => id !== event.id), event] };
    case "callOutput": {
      const open = openCalls.find(({ id }) => id === event.id);
      if (!open) return state;
      return {
        ...state,
        openCalls: openCalls.with(openCalls.indexOf(open), { ...open, output: event.text }),
      };
    }
    case "callEnd": {
      const ended = openCalls.filter(({ id }) => id === event.id).map(({ summary }) => summary);
      return withRecord(
        { ...state, openCalls: openCalls.filter(({ id }) => id !== event.id) },
        {
          toolCalls: [...record.toolCalls, ...ended].slice(-MAX_TOOL_CALLS),
          changedFiles: union(record.changedFiles, event.changedFiles),
        },
      );
    }
    case "usage": {
      const sum = addUsage(record.usage, event.usage);
      // Tokens alone do not turn an unknown cost into none.
      return withRecord(state, {
        usage: event.isUnpriced ? { ...sum, cost: record.usage.cost } : sum,
      });
    }
    case "chose": {
      const { model = record.model, thinkingLevel } = event.choice;
      return withRecord(state, { model, setup: { ...record.setup, thinkingLevel } });
    }
    case "nested": {
      const { cwd } = record.setup;
      const reported = resultsIn(event).map((result) => ({
        ...result,
        output: "",
        data: undefined,
        toolCalls: [],
      }));
      const current = state.verdict ? reportedAfterStop(reported, record.children) : reported;
      const children = new Map(
        [...record.children, ...current].map((result) => [runKey(result), result]),
      );
      const changedFiles = reported
        .flatMap((result) => result.changedFiles)
        .map((file) => resolve(cwd, file));
      return withRecord(state, {
        children: [...children.values()].slice(-MAX_CHILDREN),
        changedFiles: union(record.changedFiles, changedFiles),
      });
    }
    case "started":
      return withRecord(state, { setup: { ...record.setup, acpSession: event.sessionId } });
    default:
      return state;
  }
}

export function advance(state: RunState, event: RunEvent): RunState {
  const { record, verdict } = state;
  const live = isLive(record);
  switch (event.type) {
    case "begin":
      return record.status === "queued" && !verdict
        ? withRecord(state, { status: "running", startedAt: event.at })
        : state;
    case "outcome":
      if (record.status !== "running" || verdict) return state;
      return { ...state, verdict: verdictOn(event.outcome) };
    case "stop":
      return live && !verdict
        ? { ...state, verdict: { status: event.status, error: event.reason } }
        : state;
    case "end": {
      if (!live || !verdict) return state;
      const last = snapshot(state);
      const children = withNoneLive(last.children);
      const ended = { ...last, ...verdict, children, endedAt: event.at };
      return { ...initialState(ended), notes: state.notes, outage: state.outage };
    }
    case "note":
      return noting(state, event.note);
    case "dialog":
      return live ? { ...state, waitsForUser: event.isOpen } : state;
    case "waiting":
      if (!live || state.waiting === event.reason) return state;
      // A reply that broke off is asked for again, from its start.
      return { ...state, waiting: event.reason, streaming: event.reason ? "" : state.streaming };
    case "outage":
      return live && !verdict && state.outage !== event.cause
        ? { ...state, outage: event.cause }
        : state;
    case "amend":
      return withRecord(state, {
        ...event.facts,
        setup: { ...record.setup, ...event.facts.setup },
      });
    case "changes":
      return withRecord(state, {
        changes: event.changes,
        changedFiles: event.files ?? record.changedFiles,
      });

    case "dismiss":
      if (record.status !== "needs_input") return state;
      return withRecord(state, { status: "killed", error: event.reason });
    case "landed": {
      if (record.status !== "lost") return state;
      const { text: output, isData } = event.answer;
      const verify = record.verify && { ...record.verify, passed: true };
      const noted = event.caveats.reduce((sum, text) => noting(sum, note("loss", text)), state);
      return withRecord(noted, { ...COMPLETED, error: undefined, output, isData, verify });
    }
    case "unseen":
      return live ? { ...state, isUnseen: true } : state;
    case "detach":
      return withRecord(state, { background: true });
    case "settle":
      return live || record.delivery !== "owed"
        ? state
        : withRecord(state, { delivery: event.delivery, deliveredAt: event.at });
    default:
      return record.status === "running" ? progress(state, event) : state;
  }
}
