// A run's conversation, in pi's own session format.
import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
  truncateSync,
} from "node:fs";
import { join } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import * as pi from "@earendil-works/pi-coding-agent";
import { routerStatesIn } from "../pi-internals/model-runtime.ts";
import { MB } from "../text/format.ts";

export const transcriptPath = (runDir: string): string => join(runDir, "transcript.jsonl");

function entriesIn(text: string): SessionEntry[] {
  return pi.parseSessionEntries(text).filter((entry) => entry.type !== "session");
}

/** Marks a message in which the run's caller told it what to do. pi passes over the field. */
export interface InstructionMark {
  round: number;
  /** Absent if it is the whole message. */
  text?: string;
}

export class Transcript {
  /** What must precede the next entry: the header, or the line break that a killed writer did not finish. */
  private lead: string;
  /** What the disk has not taken yet. Each write tries it again. */
  private unwritten = "";
  /** While there is such a rest, the file's length before it. A failed write can leave a piece. */
  private soundBytes = 0;
  /** What routers had stored when the conversation was last resumed. */
  routerStates: pi.VirtualModelStateData[] = [];
  private leafId: string | null = null;
  /** Ids of the entries that a compaction can keep. */
  private conversationIds: string[] = [];

  constructor(
    private readonly path: string,
    cwd: string,
  ) {
    const header = { type: "session", version: pi.CURRENT_SESSION_VERSION, id: randomUUID(), cwd };
    this.lead = `${JSON.stringify({ ...header, timestamp: new Date().toISOString() })}\n`;
  }

  get isBehind(): boolean {
    return this.unwritten !== "";
  }

  /** Goes on from the conversation so far, and returns it. */
  resume(): AgentMessage[] {
    const text = this.read();
    if (text) this.lead = text.endsWith("\n") ? "" : "\n";
    const entries = entriesIn(text);
    this.conversationIds = [];
    const root = entries.findLastIndex(({ parentId }) => parentId === null);
    this.routerStates = routerStatesIn(entries.slice(Math.max(0, root)));
    for (const entry of entries) this.track(entry);
    return pi.buildSessionContext(entries).messages;
  }

  /** All marked messages, those that were compacted away or are of an earlier conversation too. */
  instructions(): Required<InstructionMark>[] {
    return entriesIn(this.read()).flatMap((entry) => {
      const mark: InstructionMark | undefined = Reflect.get(entry, "instruction");
      const [message] = mark ? pi.sessionEntryToContextMessages(entry) : [];
      if (!mark || (message?.role !== "user" && message?.role !== "custom")) return [];
      return { round: mark.round, text: mark.text ?? contentText(message.content) };
    });
  }

  /** What follows is a new conversation: another root of the tree, as pi's format allows. */
  startOver(): void {
    this.leafId = null;
  }

  addMessages(messages: AgentMessage[], instruction?: InstructionMark): void {
    this.append(
      messages.map((message) => {
        if (message.role !== "custom") return { type: "message", message, instruction };
        const { customType, content, display, details } = message;
        return { type: "custom_message", customType, content, display, details, instruction };
      }),
    );
  }

  addRouterState(data: pi.VirtualModelStateData): void {
    this.append([{ type: "custom", customType: pi.VIRTUAL_MODEL_STATE_ENTRY, data }]);
  }

  /** The child's entry ids differ from these, so what it kept is counted from the end. */
  addCompaction(entry: CompactionEntry, keptMessages: number): void {
    const firstKeptEntryId = keptMessages > 0 ? this.conversationIds.at(-keptMessages) : undefined;
    this.append([{ ...entry, firstKeptEntryId: firstKeptEntryId ?? "" }]);
  }

  private read(): string {
    const stored = existsSync(this.path) ? readFileSync(this.path) : Buffer.alloc(0);
    return this.isBehind
      ? stored.toString("utf8", 0, this.soundBytes) + this.unwritten
      : stored.toString();
  }

  private append(drafts: object[]): void {
    const lines = drafts.map((draft) => {
      const place = {
        id: randomUUID().slice(-12),
        parentId: this.leafId,
        timestamp: new Date().toISOString(),
      };
      const entry = { ...draft, ...place } as SessionEntry;
      this.track(entry);
      return `${JSON.stringify(entry)}\n`;
    });
    const { path, isBehind } = this;
    this.unwritten += this.lead + lines.join("");
    this.lead = "";

    const size = existsSync(path) ? statSync(path).size : 0;
    if (!isBehind) this.soundBytes = size;
    else if (size > this.soundBytes) truncateSync(path, this.soundBytes);
    appendFileSync(path, this.unwritten, { mode: 0o600 });
    this.unwritten = "";
  }

  private track(entry: SessionEntry): void {
    this.leafId = entry.id;
    const spoken =
      entry.type === "custom_message" ||
      (entry.type === "message" && entry.message.role !== "system");
    if (spoken) this.conversationIds.push(entry.id);
  }
}

const TAIL_BYTES = 20 * MB;

/** Returns a function that gives the messages added since its last call, from near the end of a huge file. */
export function followTranscript(path: string): () => AgentMessage[] {
  let offset = 0;
  return () => {
    const size = existsSync(path) ? statSync(path).size : 0;
    if (size <= offset) return [];
    const start = Math.max(offset, size - TAIL_BYTES);
    const bytes = Buffer.alloc(size - start);
    const file = openSync(path, "r");
    readSync(file, bytes, { position: start });
    closeSync(file);
    const wholeLines = bytes.lastIndexOf("\n") + 1;
    offset = start + wholeLines;
    return entriesIn(bytes.toString("utf8", 0, wholeLines)).flatMap(
      pi.sessionEntryToContextMessages,
    );
  };
}
