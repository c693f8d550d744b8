// Everything that runs children, gathered for one lazy import.
export { control } from "./tools/control.ts";
export { delegate } from "./tools/delegate.ts";
export { Engine } from "./tools/engine.ts";
export { complete, runCommand } from "./ui/command.ts";
export { showBackgroundRuns } from "./ui/widget.ts";
