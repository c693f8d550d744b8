// Where a child's tools work: its folder, and the sandbox around its shell.

import { resolveToolPath } from "../pi-internals/tool-paths.ts";
import type { ToolConfig } from "../protocol/child-config.ts";
import { inCheckout, inProject } from "../protocol/detours.ts";
import { FILE_TOOLS } from "../protocol/tool-policy.ts";
import type { Workplace } from "../protocol/world.ts";
import { quote } from "../text/shell.ts";

type Input = Record<string, unknown>;

/** grep, find and ls take the working folder when they get no path. */
function withAbsolutePath(
  tool: string,
  input: Input,
  folder: string,
  reroute = (path: string) => path,
): Input {
  if (!FILE_TOOLS.includes(tool)) return input;
  return { ...input, path: reroute(resolveToolPath(folder, String(input.path ?? "."))) };
}

export class ToolLocation {
  constructor(
    private readonly config: ToolConfig,
    /** Where pi's tools take themselves to be. */
    private readonly bootFolder: string,
    private readonly shellPrefix: string,
  ) {}

  get isAway(): boolean {
    return this.config.cwd !== this.bootFolder;
  }

  /** Undefined if the tool works in the real tree, as a shared one does even for an isolated run. */
  workplaceOf(tool: string): Workplace | undefined {
    const { cwd, detours, sharedTools } = this.config;
    const isShared = sharedTools.some(({ name }) => name === tool);
    return detours.length > 0 && !isShared ? { cwd, detours } : undefined;
  }

  /** The input with paths that mean the same from the folder of the user's own pi. */
  forGates(tool: string, input: Input): Input {
    const { cwd, origin } = this.config;
    const asProjects = (path: string): string => inProject(path, this.config.detours);
    return cwd === origin.projectDir ? input : withAbsolutePath(tool, input, cwd, asProjects);
  }

  /** The input as the gates left it, with paths that mean the same here. */
  fromGates(tool: string, input: Input): Input {
    const { cwd, origin } = this.config;
    return cwd === origin.projectDir ? input : withAbsolutePath(tool, input, origin.projectDir);
  }

  /** The input as it is to run. */
  forTool(tool: string, input: Input): Input {
    if (this.config.isRemoteCheck) return input;
    if (tool === "bash") return { ...input, command: this.wrap(String(input.command)) };
    const { cwd, detours } = this.config;
    if (tool === "powershell" && this.isAway) {
      const folder = cwd.replace(/['‘-‛]/g, "$&$&");
      return {
        ...input,
        command: `Set-Location -LiteralPath '${folder}' -ErrorAction Stop\n${input.command}`,
      };
    }
    return this.isAway || detours.length > 0
      ? withAbsolutePath(tool, input, cwd, (path) => inCheckout(path, detours))
      : input;
  }

  wrap(command: string): string {
    const { cwd, sandbox } = this.config;
    const inFolder = this.isAway ? `cd ${quote(cwd)} || exit\n${command}` : command;
    if (!sandbox) return inFolder;

    const script = `${this.shellPrefix}\n${inFolder}`.trimStart();
    return `exec ${sandbox.map(quote).join(" ")} "$0" -c ${quote(script)}`;
  }
}
