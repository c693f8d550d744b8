import { once } from "node:events";
import type { JsonAgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { ChildProcess } from "../../process/child-process.ts";
import { Channel, type Exchange } from "../../protocol/channel.ts";
import type { ChildConfig, ToolConfig } from "../../protocol/child-config.ts";
import type {
  CheckResult,
  ChildRequests,
  CommandResult,
  ParentRequests,
  ToChild,
} from "../../protocol/requests.ts";
import type { World } from "../../protocol/world.ts";
import { messageOf } from "../../text/format.ts";
import { debugError, traced } from "../../util/debug.ts";
import { Refusal } from "../../util/errors.ts";
import {
  type Boot,
  type Child,
  failure,
  type Listener,
  type Outcome,
  type Started,
} from "../driver.ts";
import { eventDecoder } from "./event-lines.ts";
import { isRenewal, PiEventReader, WANTED_EVENTS } from "./events.ts";

/** What is needed of the process that holds a pi child. */
export type PiProcess = Pick<
  ChildProcess,
  | "pid"
  | "port"
  | "stdout"
  | "alive"
  | "exited"
  | "stderrTail"
  | "keep"
  | "stop"
  | "reap"
  | "vacate"
>;
export type BootPi = (boot: Boot) => PiProcess;

/** A process grows a little with each task. */
const MOST_TASKS = 50;

/** The task in hand. A check reads no events, so it has only the listener. */
interface Serving {
  listener: Listener;
  reader?: PiEventReader;
  finish?(outcome: Outcome): void;
}

/** A booted pi that serves one task at a time. */
export class PiChild {
  private readonly channel: ToChild;
  private serving: Serving | undefined;
  private tasksServed = 0;
  /** Whether it is ready for a task. Unset while it still holds the last one's session. */
  private readiness: Promise<boolean> | undefined = Promise.resolve(true);
  private onRenewed: (() => void) | undefined;
  private onExit: ((ending: string) => void) | undefined;

  constructor(readonly process: PiProcess) {
    this.channel = new Channel<ChildRequests, ParentRequests>(process.port, {
      judgeCall: (call, exchange) =>
        this.serve("judgeCall", () => this.world.judgeCall(call, exchange)),
      judgeResult: (call, exchange) =>
        this.serve("judgeResult", () => this.world.judgeResult(call, exchange)),
      runTool: (call, exchange) => this.serve("runTool", () => this.world.runTool(call, exchange)),
      callModel: (call, exchange) =>
        this.serve("callModel", () => this.world.callModel(call, exchange)),
      routeModel: (call, exchange) =>
        this.serve("routeModel", () => this.world.routeModel(call, exchange)),
      proceed: ({ checkpoint }) => this.serve("proceed", () => this.proceed(checkpoint)),
      holdSlot: (_input, exchange) => this.serve("holdSlot", () => this.holdSlot(exchange)),
      runRemotely: (commands) => this.serve("runRemotely", () => this.runRemotely(commands)),
      giveUp: (cause) => this.serving?.finish?.(failure(cause)),
    });
    void process.exited.then((ending) => {
      this.onExit?.(ending);
      this.channel.close(`its process ${ending}.${process.stderrTail()}`);
    });
    process.stdout?.pipe(
      eventDecoder(WANTED_EVENTS, (event) => this.read(event as JsonAgentSessionEvent)),
    );
  }

  get isUsed(): boolean {
    return this.tasksServed > 0;
  }

  /** Has a used child drop its session and start a new one. Resolves to whether it is ready. */
  renew(waitMs: number): Promise<boolean> {
    this.readiness ??= new Promise((resolve) => {
      const timer = setTimeout(resolve, waitMs, false).unref();
      const settle = (isReady: boolean): void => {
        clearTimeout(timer);
        resolve(isReady);
      };
      const announced = new Promise<void>((heard) => {
        this.onRenewed = heard;
      });
      this.onExit = () => settle(false);
      // IPC is clear of the old session once the child has answered, and stdout once its notice is read.
      Promise.all([this.request("renew", undefined), announced]).then(
        () => settle(true),
        () => settle(false),
      );
    });
    return this.readiness;
  }

  warm(): void {
    this.tell("warm", undefined);
  }

  /** `handBack` is called in place of ending the process, if it is fit for another task. */
  run(config: ChildConfig, listener: Listener, handBack?: () => void): Child {
    const { promise: outcome, resolve } = Promise.withResolvers<Outcome>();
    const steersTaken: (() => void)[] = [];
    const stderrTail = (): string => this.process.stderrTail();
    let mayHaveSpawned = false;
    let isClean = false;

    const finish = (result: Outcome): void => {
      // Events that follow the outcome are no part of the conversation.
      this.serving = undefined;
      isClean = result.kind === "answer";
      resolve(result);
    };
    const reader = new PiEventReader(config.cwd, {
      emit: (event) => {
        mayHaveSpawned ||= event.type === "call";
        listener.emit(event);
      },
      finish,
      steerTaken: (id) => steersTaken[id]?.(),
    });
    this.begin({ listener, reader, finish });

    this.request("start", config).catch((refusal) => resolve(failure(messageOf(refusal))));
    this.onExit = (ending) =>
      resolve(failure(`The child ${ending}, and never answered.${stderrTail()}`));

    // A message that was sent after this run is over would reach the process's next run.
    const isCurrent = (): boolean => this.serving?.reader === reader;
    return {
      outcome,
      steer: (text, taken) => {
        if (isCurrent()) this.tell("steer", { id: steersTaken.push(taken) - 1, text });
      },
      warn: (text, taken) => {
        if (isCurrent()) this.request("warn", text).then(taken, () => {});
      },
      restrictTools: (only) => {
        if (isCurrent()) this.tell("restrict", only);
      },
      stderrTail,
      keep: (policy) => this.process.keep(policy),
      stop: this.stopper(() => ({ isClean, mayHaveSpawned }), handBack),
    };
  }

  check(
    config: ToolConfig,
    commands: readonly string[],
    listener: Listener,
    handBack?: () => void,
  ): Started<CheckResult> {
    this.begin({ listener });
    let isClean = false;

    const outcome = this.request("check", { config, commands }).then(
      (result) => {
        this.serving = undefined;
        isClean = result.kind !== "unjudged";
        return result;
      },
      (error): CheckResult => ({ kind: "unjudged", cause: messageOf(error) }),
    );
    return {
      outcome,
      keep: (policy) => this.process.keep(policy),
      stop: this.stopper(() => ({ isClean, mayHaveSpawned: true }), handBack),
    };
  }

  private begin(serving: Serving): void {
    this.tasksServed++;
    this.readiness = undefined;
    this.serving = serving;
  }

  /** Makes one task's `stop`, which does nothing more once the process has been handed back. */
  private stopper(
    state: () => { isClean: boolean; mayHaveSpawned: boolean },
    handBack: (() => void) | undefined,
  ): Started<unknown>["stop"] {
    let isHandedBack = false;
    return async (how) => {
      const { isClean, mayHaveSpawned } = state();
      const isFit = isClean && how !== "interrupted" && this.tasksServed < MOST_TASKS;
      if (handBack && isFit && !isHandedBack && this.process.vacate(mayHaveSpawned)) {
        isHandedBack = true;
        handBack();
      }
      if (isHandedBack) return { stopped: [], kept: [], confined: [] };
      return this.process.stop(how, mayHaveSpawned);
    };
  }

  private get world(): World {
    if (!this.serving) throw new Refusal("This child has no task.");
    return this.serving.listener.world;
  }

  private request<Name extends keyof ChildRequests>(
    name: Name,
    input: ChildRequests[Name]["input"],
  ): Promise<ChildRequests[Name]["output"]> {
    return traced(`ipc ${name} to ${this.process.pid}`, () => this.channel.request(name, input));
  }

  private serve<Result>(
    name: keyof ParentRequests,
    work: () => Result | Promise<Result>,
  ): Promise<Result> {
    return traced(`ipc ${name} from ${this.process.pid}`, work);
  }

  /** For requests that fail only when the child is gone, which its exit reports. */
  private tell<Name extends keyof ChildRequests>(
    name: Name,
    input: ChildRequests[Name]["input"],
  ): void {
    this.request(name, input).catch(() => {});
  }

  private async holdSlot({ signal, progress }: Exchange<number>): Promise<void> {
    if (!this.serving) throw new Refusal("This child has no task.");
    progress(await this.serving.listener.holdSlot(signal));
    if (!signal.aborted) await once(signal, "abort");
  }

  private runRemotely(commands: string[]): Promise<CommandResult[]> {
    const listener = this.serving?.listener;
    if (!listener?.runRemotely) throw new Refusal("This child serves no remote check.");
    return listener.runRemotely(commands);
  }

  private async proceed(checkpoint: number): Promise<void> {
    await this.serving?.reader?.reached(checkpoint);
    if (!this.serving?.listener.mayProceed()) throw new Refusal("The run has been stopped.");
  }

  private read(event: JsonAgentSessionEvent): void {
    try {
      if (this.serving) this.serving.reader?.read(event);
      else if (isRenewal(event)) this.onRenewed?.();
    } catch (error) {
      // Stray output can look like an event and lack its fields.
      debugError("unreadable event", error);
    }
  }
}
