// A real pi in RPC mode, driven as a user would drive it.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { Transform } from "node:stream";
import ndjson from "ndjson";
import type { JobSummary, RunResult } from "../../extensions/subagent/protocol/result.ts";
import { until } from "./until.ts";

interface PiMessage {
  role: string;
  customType?: string;
  content: string | { text?: string }[];
  details?: { results?: RunResult[]; job?: JobSummary };
  isError?: boolean;
}

export interface PiEvent {
  type: string;
  id?: string;
  method?: string;
  success?: boolean;
  error?: string;
  data?: unknown;
  message?: PiMessage | string;
}

export interface Outcome {
  text: string;
  results: RunResult[];
  job?: JobSummary;
  isError: boolean;
}

export function outcomes(events: PiEvent[], role: "toolResult" | "custom"): Outcome[] {
  return events.flatMap(({ type, message }) => {
    if (type !== "message_end" || typeof message !== "object" || message.role !== role) return [];
    const { content, details, isError = false } = message;
    const text = typeof content === "string" ? content : content.map((part) => part.text).join("");
    return [{ text, isError, results: details?.results ?? [], job: details?.job }];
  });
}

/** The prompt that makes the scripted parent call tools: pairs of name and arguments. */
export function calling(...calls: [string, unknown][]): string {
  return `CALL ${JSON.stringify(calls.map(([name, args]) => ({ name, args })))}`;
}

const DIALOGS = ["confirm", "select", "input"];
type DialogAnswer = boolean | string | undefined;

/** What a test can do with a pi, wherever that runs. */
export abstract class DrivenPi {
  events: PiEvent[] = [];
  stderr = "";
  /** The answer to any confirmation dialog. */
  confirms = false;
  /** Answers each confirm, select and input dialog, and may take its time. Undefined cancels. */
  onDialog: (dialog: PiEvent) => DialogAnswer | Promise<DialogAnswer> = ({ method }) =>
    method === "confirm" ? this.confirms : undefined;

  /** Sends one of pi's RPC commands. */
  abstract request<Data>(type: string, fields?: object): Promise<Data>;
  abstract quit(): Promise<void>;

  /** Sends a prompt, and returns the function that waits for its turn to end and gives its tool results. */
  async begin(message: string): Promise<() => Promise<Outcome[]>> {
    const from = this.events.length;
    await this.request("prompt", { message, streamingBehavior: "followUp" });
    return async () => {
      await until(
        () => this.events.slice(from).some(({ type }) => type === "agent_settled"),
        120_000,
      );
      return outcomes(this.events.slice(from), "toolResult");
    };
  }

  async prompt(message: string): Promise<Outcome[]> {
    return (await this.begin(message))();
  }

  async call(tool: string, args: unknown): Promise<Outcome> {
    const [outcome] = await this.prompt(calling([tool, args]));
    if (!outcome) throw new Error(`${tool} gave no result. ${this.stderr}`);
    return outcome;
  }

  delegate(args: unknown): Promise<Outcome> {
    return this.call("subagent", args);
  }

  control(action: string, target?: string, message?: string): Promise<Outcome> {
    return this.call("subagents", { action, target, message });
  }

  /** Runs a slash command, and returns what it showed. */
  async command(message: string): Promise<string> {
    const from = this.events.length;
    await this.request("prompt", { message });
    return this.notices(from).join("\n");
  }

  notices(from = 0): string[] {
    return this.events
      .slice(from)
      .flatMap(({ method, message }) => (method === "notify" ? String(message) : []));
  }

  pushes(): Outcome[] {
    return outcomes(this.events, "custom");
  }

  async idle(): Promise<void> {
    await until(
      async () => !(await this.request<{ isStreaming: boolean }>("get_state")).isStreaming,
    );
  }
}

/** ndjson takes quadratic time over a line that comes in many chunks. */
function wholeLines(): Transform {
  let held: Buffer[] = [];
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const end = chunk.lastIndexOf("\n") + 1;
      if (end > 0) {
        this.push(Buffer.concat([...held, chunk.subarray(0, end)]));
        held = [];
      }
      held.push(chunk.subarray(end));
      done();
    },
  });
}

export class RpcPi extends DrivenPi {
  readonly exited: Promise<unknown>;
  private sent = 0;
  private readonly waiting = new Map<string, (response: PiEvent) => void>();

  constructor(readonly process: ChildProcessWithoutNullStreams) {
    super();
    this.exited = once(process, "exit");
    process.stdin.on("error", () => {});
    process.stderr.on("data", (chunk) => {
      this.stderr += chunk;
    });
    const parser = ndjson.parse({ strict: false });
    process.stdout.pipe(wholeLines()).pipe(parser);
    parser.on("data", (event: PiEvent) => {
      this.events.push(event);
      if (event.type === "response") this.waiting.get(event.id ?? "")?.(event);
      if (DIALOGS.includes(event.method ?? "")) void this.answer(event);
    });
  }

  async request<Data>(type: string, fields: object = {}): Promise<Data> {
    const id = `request-${++this.sent}`;
    const responded = new Promise<PiEvent>((resolve) => this.waiting.set(id, resolve));
    this.write({ type, id, ...fields });
    const response = await Promise.race([responded, this.exited.then(() => undefined)]);
    this.waiting.delete(id);
    if (!response?.success)
      throw new Error(`${type} failed: ${response?.error ?? `pi exited. ${this.stderr}`}`);
    return response.data as Data;
  }

  async quit(): Promise<void> {
    this.process.stdin.end();
    await this.exited;
  }

  async crash(): Promise<void> {
    this.process.kill("SIGKILL");
    await this.exited;
  }

  private async answer(dialog: PiEvent): Promise<void> {
    const answer = await this.onDialog(dialog);
    const fields =
      answer === undefined
        ? { cancelled: true }
        : { [dialog.method === "confirm" ? "confirmed" : "value"]: answer };
    this.write({ type: "extension_ui_response", id: dialog.id, ...fields });
  }

  private write(message: object): void {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
  }
}
