// What a row of the table says. Each file in table/ is one project, and all commands are bash.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** Contents by path. An object is written as JSON. */
export type Files = Record<string, string | object>;

export interface Project {
  /** Programs that the machine must have. */
  needs: string[];
  files: Files;
  /** Fills `$DOWNLOADS`. It alone has the network, so it must not run the packages that it gets. */
  download?: string;
  /** What the user does once, before the first commit. */
  install?: string;
  /** What the user does once, after the first commit. */
  afterCommit?: string;
  /** Prints the versions of the tools. */
  versions: string;
  /** Where pi starts and the commands below run, if not at the top. */
  cwd?: string;
  /** What the user's shell adds to the environment. */
  env?(root: string, path: string): Record<string, string>;
  check: string;
  /** Changes that must fail, each with what the check then says. */
  breaking: { command: string; failure: RegExp }[];
  /** A change that must land, and its files. It touches all that the breaking ones compile. */
  sound: { command: string; files: string[] };
  /** Hand out all the changes in one call, and not one after the other. */
  together?: boolean;
  /** How to tell what a check compiled. */
  compiled?: ({ lines: RegExp } | { artefacts: string }) & {
    /** What the tool compiles again at any other path, changed or not. */
    keyedOnPath?: RegExp;
    /** Keeps the user's build from taking the change out of a cache that the checkout has filled. */
    beforeOwnBuild?: string;
  };
  /** What no check may print once the first has run. */
  neverSays?: RegExp;
  /** Commands of a child that change nothing, each with what it must print. */
  probes?: { command: string; says: RegExp }[];
  /** Must succeed in the real tree at the end. */
  afterwards?: string;
  /** Also try it on a disk that ignores case. */
  caseInsensitive?: boolean;
}

export type NamedProject = Project & { name: string };

const TABLE = join(import.meta.dirname, "table");

/** No names means all. */
export async function loadProjects(names: string[]): Promise<NamedProject[]> {
  const known = readdirSync(TABLE).map((file) => basename(file, ".ts"));
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no project ${unknown}. There are: ${known.join(", ")}.`);

  return Promise.all(
    (names.length > 0 ? names : known).map(async (name) => {
      const row: { default: Project } = await import(join(TABLE, `${name}.ts`));
      return { ...row.default, name };
    }),
  );
}

export function writeFiles(root: string, files: Files): void {
  mkdirSync(root, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }
}

// Most projects say "hello" somewhere and have a test that expects it. The new words differ in
// length, because Python takes a file of the same size and second for unchanged.

/** Changes the greeting in one file, so that the test no longer agrees. */
export const breakGreeting = (file: string) => ({
  command: `sed -i 's/hello/go away/' ${file}`,
  failure: /go away/,
});

/** Changes the greeting and its test, which fails if either is taken from the real tree. */
export const changeGreeting = (...files: string[]) => ({
  command: `sed -i 's/hello/good morning/' ${files.join(" ")}`,
  files,
});
