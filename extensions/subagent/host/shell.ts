// Runs a command for this pi's own agent, exactly as its bash would: through the hooks, in its
// sandbox, and by way of an extension that has replaced the tool.

import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { contentText } from "@earendil-works/pi-ai";
import type {
  BashToolDetails,
  ToolCallEvent,
  ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import { bashOf } from "../pi-internals/bash.ts";
import { failureOf } from "../pi-internals/probe.ts";
import type { Runner } from "../pi-internals/runner.ts";
import { KB, MB, messageOf } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";
import type { Link } from "./link.ts";

const MAX_OUTPUT_BYTES = 4 * MB;
const ERRORS_SHOWN = 2 * KB;

/** git would print `café` as `"caf\\303\\251"`, which names no file. */
const NAMES_AS_THEY_ARE = `export GIT_CONFIG_PARAMETERS="\${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'core.quotePath=false'"`;

type Input = Record<string, unknown>;

export class Shell {
  constructor(private readonly link: Link) {}

  /** Shows the gates a call that the agent did not make itself. Returns its input as they leave it. */
  async pass(toolName: string, given: Input, toolCallId: string = randomUUID()): Promise<Input> {
    const runner = await this.runner();
    const event = { type: "tool_call", toolName, toolCallId, input: structuredClone(given) };
    const ruling = await runner.emitToolCall(event as ToolCallEvent);
    if (ruling?.block) throw new Refusal(`it was blocked: ${ruling.reason ?? "a gate said no"}`);
    return event.input;
  }

  /** What the command prints to stdout. Refuses unless it succeeds. */
  async outputOf(command: string, signal: AbortSignal | undefined): Promise<string> {
    const toolCallId = randomUUID();
    const input = await this.pass("bash", { command }, toolCallId);

    // bash mixes stdout with stderr, and some replacements report a failure as plain text.
    const [begin, end] = [randomUUID(), randomUUID()];
    const framed = [
      "exec 2>&1",
      NAMES_AS_THEY_ARE,
      `output=$({ (\n${input.command}\n) && printf '\\n%s' ${end}; } | head -c ${MAX_OUTPUT_BYTES} | tr '\\0' '\\n')`,
      `printf '\\n%s\\n%s\\n' ${begin} "$output"`,
    ].join("\n");
    const [errors = "", rest = ""] = (await this.bash(toolCallId, framed, signal)).split(
      `\n${begin}\n`,
    );
    const passed = rest.includes(end);
    const isTooLong = !passed && Buffer.byteLength(rest) >= MAX_OUTPUT_BYTES;
    const text = passed
      ? rest.slice(0, rest.indexOf(end))
      : `${rest}${errors}`.slice(-ERRORS_SHOWN);

    const content = [{ type: "text" as const, text }];
    const event = {
      type: "tool_result",
      toolName: "bash",
      toolCallId,
      input,
      content,
      isError: !passed,
    };
    const rewritten = await (await this.runner()).emitToolResult(event as ToolResultEvent);
    const output = contentText(rewritten?.content ?? content);
    if (isTooLong) throw new Refusal(`it printed more than ${MAX_OUTPUT_BYTES / MB} MB.`);
    if (!passed || rewritten?.isError)
      throw new Refusal(
        `it failed${output.trim() ? `:\n${output.trim()}` : ", and printed nothing."}`,
      );
    return output;
  }

  private async bash(
    id: string,
    command: string,
    signal: AbortSignal | undefined,
  ): Promise<string> {
    const runner = await this.runner();
    const tool = bashOf(this.link.pi, this.link.ctx, runner);
    try {
      const context = runner.createToolContext(id, signal);
      const { content, details } = await tool.execute(id, { command }, signal, undefined, context);
      // Of a long output, the tool returns only the end.
      const file = (details as BashToolDetails | undefined)?.fullOutputPath;
      const text = file ? readFileSync(file, "utf8") : contentText(content);
      if (file) rmSync(file, { force: true });
      return `\n${text}`;
    } catch (error) {
      return messageOf(error);
    }
  }

  private async runner(): Promise<Runner> {
    await this.link.ready;
    const runner = this.link.reachRunner()?.runner;
    if (!runner) throw await failureOf(this.link.ctx, "gates");
    return runner;
  }
}
