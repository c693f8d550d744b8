import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { stripFrontmatter } from "@earendil-works/pi-coding-agent";
import { paragraphs } from "../briefing/prompt.ts";
import type { Role } from "../config/role.ts";
import type { Host } from "../host/host.ts";
import { type Note, note } from "../protocol/notes.ts";
import { oneLine } from "../text/format.ts";
import { didYouMean, findName } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";

function readSkill(name: string, file: string): string {
  const body = stripFrontmatter(readFileSync(file, "utf8")).trim();
  return `<skill name="${name}" folder="${dirname(file)}">\n${body}\n</skill>`;
}

/** A task before this one may rewrite the skill. Should it remove or break it, the first text stands. */
function skillReader(name: string, file: string): () => string {
  const first = readSkill(name, file);
  return () => {
    try {
      return readSkill(name, file);
    } catch {
      return first;
    }
  };
}

/** `read` gives the text of a role's skills as they are by then, to go after its prompt. */
export function chooseSkills(role: Role, host: Host): { read(): string; notes: Note[] } {
  const known = role.skills.length > 0 ? host.skills() : new Map<string, string>();
  const names = [...known.keys()];
  const readers: (() => string)[] = [];
  const notes: Note[] = [];

  for (const typed of role.skills) {
    const name = findName(typed, names);
    const file = name && known.get(name);
    if (file) {
      readers.push(skillReader(name, file));
      continue;
    }

    const problem = `pi has no skill "${oneLine(typed, 80)}"${didYouMean(typed, names)}`;
    // Other agents' role files name skills that only those agents have.
    if (/\.ya?ml$/i.test(role.file))
      throw new Refusal(`The role ${role.name} cannot run: ${problem}.`);
    notes.push(note("setup", `${problem}, so ${role.name} runs without it.`));
  }
  return { read: () => paragraphs(...readers.map((read) => read())), notes };
}
