// Real sshd and real Slurm. They start only under scripts/in-namespaces.sh, and end with it at the latest.
import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "../rig/until.ts";

const run = (program: string, ...args: string[]): string =>
  execFileSync(program, args, { encoding: "utf8" });

/** A folder, and the servers that work in it. */
class Servers {
  readonly dir = mkdtempSync(join(tmpdir(), "pi-cluster-"));
  /** The `TMPDIR` of checks. */
  readonly scratch = join(this.dir, "scratch");
  private readonly started: ChildProcess[] = [];

  constructor() {
    if (!process.env.PI_DELEGATE_OWN_NAMESPACES)
      throw new Error("The cluster starts only under scripts/in-namespaces.sh.");
    mkdirSync(this.scratch);
  }

  get folders(): string[] {
    return readdirSync(this.scratch).filter((name) => name.startsWith("pi-delegate-check."));
  }

  async close(): Promise<void> {
    for (const server of this.started.toReversed()) if (server.kill()) await once(server, "exit");
    rmSync(this.dir, { recursive: true, force: true });
  }

  protected start([program = "", ...args]: string[], env: object = {}): void {
    this.started.push(
      spawn(program, args, { stdio: "ignore", env: { PATH: process.env.PATH, ...env } }),
    );
  }

  protected write(name: string, text: string | Buffer): string {
    writeFileSync(join(this.dir, name), text, { mode: 0o600 });
    return join(this.dir, name);
  }
}

/** `host1`, `host2` and so on, each in a network namespace, at the far end of a link of its own. */
export class SshHosts extends Servers {
  /** `ssh`, with the options that make it know these hosts and no others. */
  readonly ssh = ["ssh", "-F", join(this.dir, "ssh_config")];
  private readonly numbers: number[] = [];

  static async start(amount: number): Promise<SshHosts> {
    const hosts = new SshHosts();
    hosts.configure(amount);
    for (let number = 1; number <= amount; number++) await hosts.add(number);
    return hosts;
  }

  /** Packets vanish, and neither side is told. */
  setLink(number: number, state: "up" | "down"): void {
    run("ip", "-n", `host${number}`, "link", "set", "far", state);
  }

  override async close(): Promise<void> {
    await super.close();
    for (const number of this.numbers) {
      run("ip", "link", "delete", `near${number}`);
      run("ip", "netns", "delete", `host${number}`);
    }
  }

  private configure(amount: number): void {
    const { dir, scratch } = this;
    for (const key of ["host", "client"])
      run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", join(dir, key));
    this.write(
      "sshd_config",
      `HostKey ${dir}/host\nAuthorizedKeysFile ${dir}/client.pub\nStrictModes no\nUsePAM no
PasswordAuthentication no\nPidFile none\nSetEnv HOME=${dir} TMPDIR=${scratch}\n`,
    );
    const names = Array.from(
      { length: amount },
      (_, index) => `Host host${index + 1}\nHostName 10.77.${index + 1}.2\n`,
    );
    this.write(
      "ssh_config",
      `BatchMode yes\nIdentitiesOnly yes\nIdentityFile ${dir}/client\nStrictHostKeyChecking no
UserKnownHostsFile /dev/null\nLogLevel ERROR\nConnectTimeout 10\n${names.join("")}`,
    );
  }

  private async add(number: number): Promise<void> {
    const [host, near] = [`host${number}`, `near${number}`];
    run("ip", "netns", "add", host);
    run("ip", "link", "add", near, "type", "veth", "peer", "name", "far", "netns", host);
    this.numbers.push(number);
    run("ip", "address", "add", `10.77.${number}.1/24`, "dev", near);
    run("ip", "-n", host, "address", "add", `10.77.${number}.2/24`, "dev", "far");
    run("ip", "link", "set", near, "up");
    this.setLink(number, "up");

    const sshd = `hostname ${host}; exec /usr/sbin/sshd -D -f ${this.dir}/sshd_config`;
    this.start(["ip", "netns", "exec", host, "unshare", "--uts", "sh", "-c", sshd]);
    await until(() => spawnSync("ssh", [...this.ssh.slice(1), host, "true"]).status === 0);
  }
}

/** One node, which claims enough processors for four jobs of eight. */
export class Slurm extends Servers {
  /** For pi, whose `srun` has to find the cluster. */
  readonly env = { SLURM_CONF: join(this.dir, "slurm.conf") };

  static async start(): Promise<Slurm> {
    const slurm = new Slurm();
    const { dir, env } = slurm;
    slurm.configure();
    const files = ["socket", "key-file", "pid-file", "seed-file"].map(
      (name) => `--${name}=${dir}/munge-${name}`,
    );
    slurm.start(["munged", "--foreground", "--force", ...files]);
    await until(() => spawnSync("munge", ["-n", "-S", `${dir}/munge-socket`]).status === 0);
    slurm.start(["slurmctld", "-D"], env);
    slurm.start(["slurmd", "-D"], env);
    await until(() => slurm.ask("sinfo", "--noheader", "--format=%T") === "idle");
    return slurm;
  }

  ask(program: string, ...args: string[]): string {
    const env = { PATH: process.env.PATH, ...this.env };
    return spawnSync(program, args, { env, encoding: "utf8" }).stdout.trim();
  }

  get jobs(): string[] {
    return this.ask("squeue", "--noheader", "--format=%i").split("\n").filter(Boolean);
  }

  private configure(): void {
    const { dir, scratch } = this;
    this.write("munge-key-file", randomBytes(128));
    this.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n");
    // As at many sites, each job is given a temporary folder.
    const prolog = join(dir, "prolog");
    writeFileSync(prolog, `#!/bin/sh\necho export TMPDIR=${scratch}\n`, { mode: 0o755 });
    this.write(
      "slurm.conf",
      `ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=${dir}/munge-socket
StateSaveLocation=${dir}/state
SlurmdSpoolDir=${dir}/spool
SlurmctldPidFile=${dir}/slurmctld.pid
SlurmdPidFile=${dir}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=${prolog}
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost CPUs=32
PartitionName=all Nodes=ALL Default=YES
`,
    );
  }
}
