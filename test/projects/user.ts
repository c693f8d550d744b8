// The user of a project: sets it up, runs its check, and starts pi in it.
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { execa } from "execa";
import type { CaseInsensitiveDisk } from "../rig/case-insensitive.ts";
import type { World } from "../rig/world.ts";
import { CACHE_VARIABLE, offlineEnvironment } from "./environment.ts";
import { type Project, writeFiles } from "./project.ts";

const GIT_CONFIG = `[user]
name = test
email = test@example.invalid
[init]
defaultBranch = main
`;

export class User {
  /** The top of the repository. It has its parent folder to itself and its siblings. */
  readonly root: string;
  readonly cwd: string;
  private readonly env: Record<string, string>;
  private readonly log: string;

  constructor(
    private readonly world: World,
    private readonly project: Project,
    private readonly disk?: CaseInsensitiveDisk,
  ) {
    const cache = process.env[CACHE_VARIABLE];
    if (!cache) throw new Error("Run these tests with npm run test:projects.");
    this.root = join(world.root, "work/project");
    this.cwd = resolve(this.root, project.cwd ?? ".");
    this.log = join(world.root, "checks.log");
    const tools = offlineEnvironment(cache, world.home);
    this.env = { ...tools, ...project.env?.(this.root, tools.PATH ?? "") };
  }

  async setUp(): Promise<void> {
    const { files, install = "", afterCommit = "" } = this.project;
    writeFiles(this.world.home, { ".gitconfig": GIT_CONFIG });
    writeFiles(this.root, files);
    const script = ["git init -q", install, "git add -A", "git commit -qm first", afterCommit];
    await this.run(script.join("\n"), this.root);
  }

  async run(script: string, cwd = this.cwd): Promise<string> {
    const env = this.world.env(this.env);
    const how = { cwd, env, extendEnv: false, all: true, stdin: "ignore", reject: false } as const;
    const [program, args] = this.disk?.command(["bash", "-ec", script], cwd) ?? [
      "bash",
      ["-ec", script],
    ];
    const { failed, all } = await execa(program, args, how);
    if (failed) throw new Error(`The user's command failed:\n${script}\n\n${all}`);
    return all;
  }

  /** With `firstOnPath`, the programs in that folder hide the machine's. */
  startPi(firstOnPath: string[]) {
    this.world.project = this.cwd;
    const PATH = [...firstOnPath, this.env.PATH].join(delimiter);
    return (this.disk ?? this.world).start({ env: { ...this.env, PATH } });
  }

  /** The project's check. It also logs its output and new artefacts, as a result shows neither. */
  get check(): string {
    const { check, compiled } = this.project;
    const artefacts = compiled && "artefacts" in compiled && compiled.artefacts;
    const listing = `find . -name '${artefacts}' -newer "$began" -printf 'made %P\\n' >>${this.log}`;
    return [
      `began=$(mktemp -p ${this.world.root}) output=$(mktemp -p ${this.world.root}) status=0`,
      `(${check}) >"$output" 2>&1 || status=$?`,
      `tee -a ${this.log} <"$output"`,
      ...(artefacts ? [listing] : []),
      "exit $status",
    ].join("\n");
  }

  /** What the checks printed and compiled while this went on. */
  async watch<Result>(work: () => Promise<Result>) {
    writeFileSync(this.log, "");
    const result = await work();
    const output = readFileSync(this.log, "utf8");

    const { compiled } = this.project;
    const lines = compiled && "lines" in compiled ? compiled.lines : /^made (.+)/gm;
    const units = [...output.matchAll(lines)].map((match) => match[1] ?? "");
    return { result, output, compiled: [...new Set(units)].sort() };
  }
}
