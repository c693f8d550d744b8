// A disk like a Mac's, which ignores case and Unicode normalisation in names and keeps their spelling.
// It is a FUSE view of a folder, at that folder's own path, in a mount namespace of its own.
//
// Only what is started through the disk gets the view. The test itself sees the plain folder, so
// `world.write` works as ever, and a file is found only by the name that the disk really holds.
import { spawn, spawnSync } from "node:child_process";
import { join } from "node:path";
import { execa, type Options } from "execa";
import { RpcPi } from "./rpc.ts";
import type { StartOptions, World } from "./world.ts";

/** Debian's own, which is the one that finds python3-fusepy. */
const PYTHON = "/usr/bin/python3";
const VIEW = join(import.meta.dirname, "case-insensitive.py");

const isRoot = process.getuid?.() === 0;
const UNSHARE = ["--mount", ...(isRoot ? [] : ["--map-current-user", "--keep-caps"])];
const ENTER = ["--mount", ...(isRoot ? [] : ["--user", "--preserve-credentials"])];

/** CI installs all that it takes, so there the test fails instead of skipping. */
export function needsCaseInsensitiveDisk(skip: (condition: boolean, note: string) => void): void {
  const probe = [...UNSHARE, PYTHON, "-c", "import fusepy; open('/dev/fuse', 'r+b', 0)"];
  skip(
    !process.env.CI && spawnSync("unshare", probe).status !== 0,
    "needs /dev/fuse and python3-fusepy; .ci/run installs it",
  );
}

export class CaseInsensitiveDisk {
  private constructor(
    private readonly world: World,
    private readonly serverPid: number | undefined,
  ) {}

  /** Covers the whole world, or only a folder such as its `project` or `home`. It ends with the world. */
  static async mount(world: World, folder = world.root): Promise<CaseInsensitiveDisk> {
    const server = spawn("unshare", [...UNSHARE, PYTHON, VIEW, folder], { env: world.env() });
    let complaints = "";
    server.stderr.on("data", (text) => {
      complaints += text;
    });
    await new Promise((mounted, reject) => {
      server.stdout.once("data", mounted);
      server.once("error", reject);
      server.once("close", () => reject(new Error(`The disk was not mounted: ${complaints}`)));
    });
    return new CaseInsensitiveDisk(world, server.pid);
  }

  /** The program and arguments that run a command on the disk. */
  command(words: string[], cwd = this.world.project): [string, string[]] {
    return ["nsenter", [`--target=${this.serverPid}`, ...ENTER, "env", `--chdir=${cwd}`, ...words]];
  }

  /** Runs a script as the user would, and returns its output. Make repositories so: git probes the disk. */
  async sh(script: string, cwd?: string): Promise<string> {
    const command = this.command(["sh", "-ec", script], cwd);
    return (await execa(...command, { env: this.world.env(), extendEnv: false })).stdout;
  }

  /** As `world.start`. */
  async start(options: StartOptions = {}): Promise<RpcPi> {
    const words = [process.execPath, ...this.world.command(options), "--mode", "rpc"];
    const pi = new RpcPi(spawn(...this.command(words), { env: this.world.env(options.env) }));
    await pi.request("get_state");
    return pi;
  }

  /** As `world.run`. */
  run(options: StartOptions) {
    const how = {
      env: this.world.env(options.env),
      extendEnv: false,
      reject: false,
      stdin: "ignore",
    } satisfies Options;
    return execa(...this.command([process.execPath, ...this.world.command(options)]), how);
  }
}
