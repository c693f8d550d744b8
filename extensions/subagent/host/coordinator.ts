import { DELEGATION_TOOLS } from "../protocol/tool-policy.ts";
import type { Link } from "./link.ts";

const ENTRY_TYPE = "subagent-coordinator";

const PROMPT = `You are a coordinator. You cannot read or change files yourself: all work goes through subagents.
Split the job into tasks that stand alone, and give each the context that it needs. Run independent tasks in parallel, and never let two change the same file.
Check each result's status, have important changes reviewed, and merge the results into one answer for the user.`;

/** Coordinator mode: the parent keeps only the two delegation tools. */
export class Coordinator {
  /** While the mode is on, the tools that the parent had before. */
  toolsSetAside: string[] | undefined;

  constructor(private readonly link: Link) {}

  get isOn(): boolean {
    return this.toolsSetAside !== undefined;
  }

  turn(on: boolean): void {
    if (on === this.isOn) return;
    const { pi } = this.link;
    this.setAside(on ? pi.getActiveTools() : undefined);
    pi.appendEntry(ENTRY_TYPE, { version: 1, toolsSetAside: this.toolsSetAside });
  }

  /** Sets aside the tools that have appeared since, as from an MCP server. Returns the mode's prompt. */
  beginTurn(): string {
    if (!this.toolsSetAside) return "";
    this.setAside([...new Set([...this.toolsSetAside, ...this.link.pi.getActiveTools()])]);
    return PROMPT;
  }

  /** Follows the current branch of the session, as pi's own tool state does. */
  restore(): void {
    const { pi, ctx } = this.link;
    const entry = ctx.sessionManager
      .getBranch()
      .filter((candidate) => candidate.type === "custom")
      .findLast(({ customType }) => customType === ENTRY_TYPE);
    const saved = entry?.data as { toolsSetAside?: string[] } | undefined;

    // A pi that was started with fewer tools does not know the others, and so cannot hand them on.
    const isKnown = (name: string): boolean => pi.getAllTools().some((tool) => tool.name === name);
    this.setAside(saved?.toolsSetAside?.filter(isKnown));
  }

  private setAside(tools: string[] | undefined): void {
    const active = tools ? DELEGATION_TOOLS : this.toolsSetAside;
    this.toolsSetAside = tools;
    if (active) this.link.pi.setActiveTools(active);
  }
}
