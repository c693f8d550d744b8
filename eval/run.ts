// npm run eval -- [provider/model] [--only <part or case>]... [--folder <path>] [--bare]
import { existsSync, mkdirSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../extensions/subagent/text/format.ts";
import { CASE_NAMES, evaluate } from "./evaluate.ts";

const MARKER = ".pi-delegate-eval";

function casesIn(part: string): string[] {
  const names = CASE_NAMES.filter((name) => name === part || name.startsWith(`${part}.`));
  if (names.length > 0) return names;
  throw new Error(`"${part}" is no part or case. There are: ${CASE_NAMES.join(", ")}.`);
}

/** Its `project` is deleted for every case, so it must not be a folder with somebody's work. */
function claimFolder(folder: string): string {
  mkdirSync(folder, { recursive: true });
  if (readdirSync(folder).length > 0 && !existsSync(join(folder, MARKER)))
    throw new Error(`${folder} is not empty, and no earlier evaluation made it.`);
  writeFileSync(join(folder, MARKER), "");
  return folder;
}

try {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      only: { type: "string", multiple: true },
      folder: { type: "string" },
      bare: { type: "boolean" },
    },
  });
  if (positionals.length > 1) throw new Error("Name one model. Choose cases with --only.");
  const [model] = positionals;
  const names = values.only?.flatMap(casesIn) ?? CASE_NAMES;
  const folder = claimFolder(
    resolve(values.folder ?? mkdtempSync(join(tmpdir(), "pi-delegate-eval-"))),
  );

  console.log(`Model: ${model ?? "pi's default"}. Its replies are kept in ${folder}\n`);
  await evaluate({ model, folder, isBare: values.bare }, names, console.log);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
