// The parts of the host that only runs need. They load with the engine, and not at pi's start.
import type { Coordinator } from "./coordinator.ts";
import { Dialogs } from "./dialogs.ts";
import { Gates } from "./gates.ts";
import type { Link } from "./link.ts";
import { Models } from "./models.ts";
import { OnBehalf } from "./on-behalf.ts";
import { Shell } from "./shell.ts";
import { ParentTools } from "./tools.ts";

export class Facets {
  readonly dialogs: Dialogs;
  readonly gates: Gates;
  readonly models: Models;
  readonly shell: Shell;
  readonly tools: ParentTools;

  constructor(link: Link, coordinator: Coordinator) {
    this.dialogs = new Dialogs(link);
    const onBehalf = new OnBehalf(link, this.dialogs);
    this.gates = new Gates(link, onBehalf);
    this.models = new Models(link);
    this.shell = new Shell(link);
    this.tools = new ParentTools(link, coordinator, onBehalf);
  }
}
