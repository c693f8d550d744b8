// One call of an isolated run, as it looks from the project and from the run's checkout.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileNamedIn, resolveToolPath } from "../pi-internals/tool-paths.ts";
import { inCheckout, inProject } from "../protocol/detours.ts";
import { FILE_TOOLS, SHELLS } from "../protocol/tool-policy.ts";
import type { Workplace } from "../protocol/world.ts";
import { commandLine } from "../text/shell.ts";

type Input = Record<string, unknown>;

const SHELL_WORD = /[^\s"'`;|&<>()]+/g;

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export class CheckoutView {
  /** The checkout's counterpart of the folder of the user's pi. */
  readonly cwd: string;

  constructor(
    private readonly tool: string,
    private readonly workplace: Workplace,
    private readonly projectDir: string,
  ) {
    const counterpart = inCheckout(projectDir, workplace.detours);
    // The run may work in another repository than the user's pi.
    this.cwd = counterpart === projectDir ? workplace.cwd : counterpart;
  }

  /** The files of the real tree that the call names. */
  realFiles(input: Input): string[] {
    const { detours } = this.workplace;
    return this.namedFiles(input).filter((path) => inCheckout(path, detours) !== path);
  }

  /** The input of a call that is yet to run. A command stays as it is, as a hook may build on its text. */
  callInput(input: Input): Input {
    const path = FILE_TOOLS.includes(this.tool) ? fileNamedIn(input, this.projectDir) : undefined;
    return path ? { ...input, path: inCheckout(path, this.workplace.detours) } : { ...input };
  }

  /**
   * The input of a call that has run. Some hooks look for written files in a command, and resolve them
   * from the folder that pi started in. So each file that a command names gets its path in the checkout.
   */
  resultInput(input: Input): Input {
    if (!SHELLS.includes(this.tool)) return this.callInput(input);

    const text = String(input.command);
    const command = text.replace(SHELL_WORD, (word, offset: number) => {
      const file = this.fileBehind(word);
      if (!file) return word;
      const isQuoted = /["']/.test(text.charAt(offset - 1));
      return isQuoted ? file : commandLine([file]);
    });
    return { ...input, command };
  }

  /** The input as a hook `left` it, in the project's terms. The hook was `shown` this for the `original`. */
  backInProject(left: Input, shown: Input, original: Input): Input {
    const input = { ...left };
    if (FILE_TOOLS.includes(this.tool) && typeof left.path === "string")
      input.path = inProject(resolveToolPath(this.cwd, left.path), this.workplace.detours);
    for (const key of ["path", "command"]) {
      if (key in original && left[key] === shown[key]) input[key] = original[key];
    }
    return input;
  }

  private namedFiles(input: Input): string[] {
    if (FILE_TOOLS.includes(this.tool)) return [fileNamedIn(input, this.projectDir) ?? []].flat();
    const words = SHELLS.includes(this.tool) ? String(input.command).match(SHELL_WORD) : [];
    return [...new Set(words)].flatMap((word) => this.readingsOf(word)).filter(isFile);
  }

  /** What a word may mean in the project: from the run's folder, or from that of the user's pi. */
  private readingsOf(word: string): string[] {
    // A bare word is more likely a program or a subcommand, even if a file has that name.
    if (!/[./]/.test(word)) return [];
    const { cwd, detours } = this.workplace;
    return [cwd, this.projectDir].map((folder) => inProject(resolve(folder, word), detours));
  }

  /** The file in the checkout that a word of a command stands for, if any. */
  private fileBehind(word: string): string | undefined {
    for (const real of this.readingsOf(word)) {
      const copy = inCheckout(real, this.workplace.detours);
      if (copy !== real && (isFile(copy) || isFile(real))) return copy;
    }
    return undefined;
  }
}
