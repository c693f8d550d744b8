// npm run test:projects -- [project...] [-t <part of a test's name>]
// Downloads what the projects need, and then tests them without a network.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { execa } from "execa";
import {
  CACHE_VARIABLE,
  NAMES_VARIABLE,
  RUSTUP_HOME,
  toolEnvironment,
} from "../test/projects/environment.ts";
import { loadProjects, type NamedProject, writeFiles } from "../test/projects/project.ts";
import { checkSandbox, runWithoutNetwork, scratchFolder } from "./no-network.ts";

const cache =
  process.env[CACHE_VARIABLE] ??
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "pi-delegate-projects");

async function missingPrograms({ needs }: NamedProject): Promise<string[]> {
  const missing: string[] = [];
  for (const program of needs) {
    const { failed } = await execa("sh", ["-c", 'command -v "$0"', program], { reject: false });
    if (failed) missing.push(program);
  }
  return missing;
}

async function download({ name, files, download }: NamedProject): Promise<void> {
  if (!download) return;
  const recipe = createHash("sha256").update(JSON.stringify([files, download]));
  const stamp = join(cache, "downloaded", `${name}-${recipe.digest("hex")}`);
  if (existsSync(stamp)) return;

  console.log(`Downloading for ${name}, into ${cache}`);
  const home = scratchFolder();
  const cwd = join(home, "project");
  writeFiles(cwd, files);
  const env = { ...toolEnvironment(cache, home), HOME: home };
  await execa("bash", ["-ec", download], { cwd, env, stdin: "ignore" });
  writeFileSync(stamp, "");
}

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { testNamePattern: { type: "string", short: "t", default: "" } },
});
await checkSandbox();
mkdirSync(join(cache, "downloaded"), { recursive: true });

const ready: string[] = [];
const problems: string[] = [];
for (const project of await loadProjects(positionals)) {
  try {
    const missing = await missingPrograms(project);
    if (missing.length > 0) throw new Error(`Install ${missing.join(" and ")} first.`);
    await download(project);
    ready.push(project.name);
  } catch (error) {
    problems.push(`${project.name} was not tested. ${(error as Error).message}`);
  }
}

if (ready.length > 0) {
  const vitest = ["vitest", "run", "--config", "test/projects/vitest.config.ts"];
  process.exitCode = await runWithoutNetwork([...vitest, "-t", values.testNamePattern], {
    RUSTUP_HOME,
    [CACHE_VARIABLE]: cache,
    [NAMES_VARIABLE]: ready.join(),
  });
}
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
