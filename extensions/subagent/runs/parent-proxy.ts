import type { Host } from "../host/host.ts";
import type { Exchange } from "../protocol/channel.ts";
import { type Note, note } from "../protocol/notes.ts";
import { runKey } from "../protocol/result.ts";
import type { Aside, ChildCall, Ruling, World } from "../protocol/world.ts";
import { describeCall } from "../text/calls.ts";
import { count, listSome, oneLine } from "../text/format.ts";
import type { Limits } from "./limits.ts";
import type { ModelRequests } from "./model-requests.ts";
import type { Run } from "./run.ts";

const MOST_REASONS = 3;
const MOST_FILES = 10;

/** The real files that changed while the hooks of one extension ran. */
interface HookWrites {
  files: Set<string>;
  isListed: boolean;
}

function noteOnHookWrites(extension: string, { files, isListed }: HookWrites): Note {
  const names = listSome(
    [...files].map((file) => oneLine(file, 300)),
    MOST_FILES,
  );
  const advice = isListed
    ? 'The setting "checkoutHooks" lists it, so it does not go by the paths that it is given.'
    : 'If it formats or mends files, add it to the setting "checkoutHooks", and it acts on the checkout.';
  return note(
    "unenforced",
    `The real tree changed while a hook of ${extension} ran for an isolated run's call: ${names}. ${advice}`,
  );
}

/** One run's proxy to the parent's world. What comes through is marked as the run's, and ends with it. */
export class ParentProxy implements World {
  private readonly blocked: string[] = [];
  /** By the extension's path. */
  private readonly hookWrites = new Map<string, HookWrites>();
  /** One for each dialog that waits. */
  private readonly pauses: (() => void)[] = [];

  constructor(
    private readonly run: Run,
    private readonly limits: Limits,
    private readonly host: Host,
    private readonly requests: ModelRequests,
  ) {}

  async judgeCall(call: ChildCall, exchange: Exchange<Aside>): Promise<Ruling> {
    const ruling = await this.host.world.judgeCall(
      this.marked(call),
      this.watched(call.runs, exchange),
    );
    // A hook may abort the run and still not block.
    this.run.decided.throwIfAborted();
    if (!ruling.allowed)
      this.blocked.push(
        `${oneLine(describeCall(call.name, call.input), 80)} (${oneLine(ruling.reason)})`,
      );
    return ruling;
  }

  readonly judgeResult: World["judgeResult"] = (call, exchange) =>
    this.host.world.judgeResult(
      { ...call, ...this.marked(call) },
      this.watched(call.runs, exchange),
    );

  readonly runTool: World["runTool"] = (call, exchange) =>
    this.host.world.runTool(this.marked(call), this.watched(call.runs, exchange));

  readonly callModel: World["callModel"] = (call, exchange) => this.requests.call(call, exchange);

  readonly routeModel: World["routeModel"] = (call, { signal, progress }) =>
    this.host.world.routeModel(call, {
      progress,
      signal: AbortSignal.any([signal, this.run.decided]),
    });

  /** For a child that asks permission itself. */
  askUser(action: string): Promise<boolean> {
    const exchange = this.watched([], { signal: this.run.decided, progress: () => {} });
    return this.host.dialogs.permit(this.run.record.id, action, exchange).catch(() => false);
  }

  notes(): Note[] {
    const { blocked } = this;
    const writes = [...this.hookWrites].map((entry) => noteOnHookWrites(...entry));
    if (blocked.length === 0) return writes;
    const reasons = listSome([...new Set(blocked)], MOST_REASONS);
    return [
      ...writes,
      note("course", `The user's gates blocked ${count(blocked.length, "call")}: ${reasons}`),
    ];
  }

  /** Some hooks keep state by call id, and two children's models may well choose the same one. */
  private marked(call: ChildCall): ChildCall {
    const { record } = this.run;
    const unique = (id: string): string => `${runKey(record)}:${id}`;
    const { id, parentId, runs } = call;
    return {
      ...call,
      id: unique(id),
      parentId: parentId && unique(parentId),
      runs: [record.id, ...runs],
    };
  }

  /** `below` are the runs under this one that the call came through. They hear of it too. */
  private watched(below: string[], exchange: Exchange<Aside>): Exchange<Aside> {
    const { run, limits, pauses } = this;
    const progress = (aside: Aside): void => {
      if (aside.type === "asking") pauses.push(limits.pauseClock());
      if (aside.type === "answered") pauses.pop()?.();
      if (aside.type === "abort" && below.length === 0)
        run.stop("killed", "Stopped by an extension of the user's pi.");
      if (aside.type === "realFileChanged") {
        const files = this.hookWrites.get(aside.extension)?.files ?? new Set<string>();
        files.add(aside.file);
        this.hookWrites.set(aside.extension, { files, isListed: aside.isListed });
      } else if (aside.type !== "update") run.apply({ type: "dialog", isOpen: pauses.length > 0 });
      exchange.progress(aside);
    };
    return { progress, signal: AbortSignal.any([exchange.signal, run.decided]) };
  }
}
