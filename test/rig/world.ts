// A scratch home, project and model, in which real pi runs.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { execa, type Options } from "execa";
import { stringify } from "yaml";
import type { Timings } from "../../extensions/subagent/config/timings.ts";
import { listProcesses, withDescendants } from "../../extensions/subagent/process/process-table.ts";
import { STAND_INS_VARIABLE } from "../../extensions/subagent/process/system.ts";
import type { LocalPis } from "./local.ts";
import { type Model, type ModelRequest, type Script, startModel } from "./model.ts";
import { type DrivenPi, RpcPi } from "./rpc.ts";
import { SHARED_TMP } from "./scratch.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const PI =
  process.env.PI_DELEGATE_TEST_PI ??
  join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
/** Loads the extension with the world's timings. */
export const TIMED_ENTRY = join(import.meta.dirname, "timed-entry.ts");
const BUNDLED_ENTRY = join(import.meta.dirname, "bundled-entry.ts");
/** With `--require`, Node would read the project's package.json, which a test may have broken. */
const OPTIMISE_LATE = `--import=${pathToFileURL(join(import.meta.dirname, "optimise-late.mjs"))}`;

/** Set by `npm run test:macos`. */
const STAND_INS = process.env[STAND_INS_VARIABLE];

/** Every reply costs 1,000 input and 100 output tokens, which these prices make $0.02. */
export function modelEntry(id: string, fields: object = {}): object {
  const cost = { input: 10, output: 100, cacheRead: 0, cacheWrite: 0 };
  return {
    id,
    name: id,
    reasoning: true,
    input: ["text"],
    contextWindow: 50_000_000,
    maxTokens: 4096,
    cost,
    ...fields,
  };
}

export interface StartOptions {
  args?: string[];
  env?: Record<string, string>;
  /** Keep a session file. */
  session?: boolean;
  /** Leave this extension out. */
  bare?: boolean;
}

export interface WorldProcess {
  pid: number;
  name: string;
  depth: number;
}

/** A parent that makes the calls that its prompt spells out, and otherwise acknowledges. */
const obedientParent: Script = ({ last }) =>
  last.role === "user" && last.text.startsWith("CALL ")
    ? { calls: JSON.parse(last.text.slice(5)) }
    : "ok";

export class World {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "pi-world-")));
  readonly home = join(this.root, "home");
  readonly agentDir = join(this.home, ".pi/agent");
  readonly configDir = join(this.home, ".pi/piex-dev/subagent");
  project = join(this.root, "project");
  requests: ModelRequest[] = [];
  parent = obedientParent;
  child: Script = ({ last }) => `answer to: ${last.text}`;
  url = "";
  /** Unset, pi loads the package as a user's would, with its real timings. */
  timings: Partial<Timings> | undefined;
  /** With `timings`, pi loads the extension as one bundle, and V8 is tuned for a short life. */
  startsQuickly = false;
  private locals: LocalPis | undefined;
  private model: Model | undefined;
  private readonly mark = randomUUID();

  static async create(): Promise<World> {
    const world = new World();
    world.model = await startModel((request) => {
      world.requests.push(request);
      return request.isChild ? world.child(request) : world.parent(request);
    });
    world.url = world.model.url;
    for (const folder of [world.project, SHARED_TMP]) mkdirSync(folder, { recursive: true });
    world.providers();
    world.piSettings();
    return world;
  }

  get childRequests(): ModelRequest[] {
    return this.requests.filter(({ isChild }) => isChild);
  }

  get parentRequests(): ModelRequest[] {
    return this.requests.filter(({ isChild }) => !isChild);
  }

  write(path: string, content: string | Buffer | object, mode?: number): string {
    const file = resolve(this.project, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(
      file,
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
      {
        mode,
      },
    );
    return file;
  }

  providers(more: object = {}): void {
    const models = ["main", "other", "third", "claude-sonnet-4"].map((id) => modelEntry(id));
    const compat = { supportsReasoningEffort: true };
    const scripted = {
      api: "openai-completions",
      baseUrl: `${this.url}/v1`,
      apiKey: "scripted-key",
      compat,
      models,
    };
    this.write(join(this.agentDir, "models.json"), { providers: { scripted, ...more } });
  }

  piSettings(more: object = {}): void {
    const retry = { maxRetries: 2, baseDelayMs: 10, provider: { maxRetries: 0 } };
    // pi 1.9 opens its first session with a full-screen animation.
    const quiet = { quietStartup: true, radiusIntroShown: true };
    const base = { defaultProvider: "scripted", defaultModel: "main", retry, ...quiet };
    this.write(join(this.agentDir, "settings.json"), { ...base, ...more });
  }

  settings(settings: object | string): void {
    this.write(join(this.configDir, "settings.json"), settings);
  }

  roles(roles: object[] | string): void {
    this.write(
      join(this.configDir, "agents.yaml"),
      typeof roles === "string" ? roles : stringify(roles),
    );
  }

  /** Writes an extension whose factory has this body, and returns its path. */
  extension(name: string, body: string): string {
    const imports = 'import * as fs from "node:fs";';
    return this.write(
      join(this.root, `${name}.ts`),
      `${imports}\nexport default async function (pi) {\n${body}\n}`,
    );
  }

  env(more: Record<string, string> = {}): Record<string, string> {
    const PATH = [dirname(process.execPath), process.env.PATH].join(delimiter);
    return {
      PATH,
      HOME: this.home,
      TMPDIR: SHARED_TMP,
      PI_OFFLINE: "1",
      LANG: "C.UTF-8",
      PI_WORLD: this.mark,
      ...(this.timings && { PI_WORLD_TIMINGS: JSON.stringify(this.timings) }),
      ...(this.timings && this.startsQuickly && { NODE_OPTIONS: OPTIMISE_LATE }),
      ...(STAND_INS && { [STAND_INS_VARIABLE]: STAND_INS }),
      ...more,
    };
  }

  command({ args = [], session = false, bare = false }: StartOptions): string[] {
    const timedEntry = this.startsQuickly ? BUNDLED_ENTRY : TIMED_ENTRY;
    const entry = this.timings ? timedEntry : ROOT;
    return [PI, ...(bare ? [] : ["-e", entry]), ...(session ? [] : ["--no-session"]), ...args];
  }

  async start(options: StartOptions = {}): Promise<RpcPi> {
    const args = [...this.command(options), "--mode", "rpc"];
    const pi = new RpcPi(
      spawn(process.execPath, args, { cwd: this.project, env: this.env(options.env) }),
    );
    await pi.request("get_state");
    return pi;
  }

  /**
   * Like `start`, but pi and its pi children are sessions in this process. The world takes over
   * this process's environment until `close`, so such a test cannot be concurrent.
   */
  async local(options: StartOptions = {}): Promise<DrivenPi> {
    // Another pi can only be had as a process.
    if (process.env.PI_DELEGATE_TEST_PI) return this.start(options);
    const { LocalPis } = await import("./local.ts");
    this.locals ??= new LocalPis();
    const { project: cwd, timings } = this;
    return this.locals.start({ ...options, cwd, timings, env: this.env(options.env) });
  }

  /** How many children of `local` have booted and are not gone yet. */
  get localChildren(): number {
    return this.locals?.children.size ?? 0;
  }

  /** Runs pi to its end. */
  run(options: StartOptions) {
    const how = {
      cwd: this.project,
      env: this.env(options.env),
      extendEnv: false,
      reject: false,
      stdin: "ignore",
    } satisfies Options;
    return execa(process.execPath, this.command(options), how);
  }

  /** The live processes that descend from this world, known by a random mark in their environment. */
  processes(): WorldProcess[] {
    if (process.platform !== "linux") return this.processesByPs();
    return readdirSync("/proc").flatMap((pid) => {
      try {
        const environment = readFileSync(`/proc/${pid}/environ`, "latin1");
        if (!/^\d+$/.test(pid) || !environment.includes(`PI_WORLD=${this.mark}`)) return [];
        const depth = Number(/PIEX_SUBAGENT_DEPTH=(\d+)/.exec(environment)?.[1] ?? 0);
        return [
          { pid: Number(pid), depth, name: readFileSync(`/proc/${pid}/comm`, "utf8").trim() },
        ];
      } catch {
        return [];
      }
    });
  }

  /** A Mac hides the environment of its own programs, so those are found only below another. */
  private processesByPs(): WorldProcess[] {
    const all = listProcesses();
    const found = withDescendants(all, (info) =>
      info.environment().includes(`PI_WORLD=${this.mark}`),
    );
    return found.map(({ pid, name, environment }) => {
      const isMarked = environment().includes("PI_WORLD=");
      const depth = Number(
        /PIEX_SUBAGENT_DEPTH=(\d+)/.exec(environment())?.[1] ?? (isMarked ? 0 : 1),
      );
      return { pid, name, depth };
    });
  }

  /** Children, and all that they started. */
  children(): WorldProcess[] {
    return this.processes().filter(({ depth }) => depth > 0);
  }

  /** `destroy`, for a world that may have used `local`. */
  async close(): Promise<void> {
    try {
      await this.locals?.close();
    } finally {
      this.destroy();
    }
  }

  destroy(): void {
    for (const { pid } of this.processes()) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It ended by itself.
      }
    }
    this.model?.close();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
