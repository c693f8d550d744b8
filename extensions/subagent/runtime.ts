// Everything that runs children, gathered for one lazy import.

export { nameUnfinishedJobs } from "./actions/jobs.ts";
export { remindAfterCompaction, workAtStake } from "./actions/open-work.ts";
export { Engine } from "./engine/engine.ts";
export { executeControl, executeSubagent } from "./tools/execute.ts";
export { serveExtension } from "./tools/for-extensions.ts";
export { runCommand } from "./ui/command.ts";
export { complete } from "./ui/completion.ts";
export { showBackgroundRuns } from "./ui/widget.ts";
export { SOURCE, sourceChangedSince } from "./update/source.ts";
