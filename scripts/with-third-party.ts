// tsx scripts/with-third-party.ts <pins.json> <command> [arguments]
// Installs other people's packages in a scratch folder, and runs the command with a scratch home
// and no network but a loopback of its own. The command finds them with `thirdParty`.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { MODULES_VARIABLE } from "../test/rig/third-party.ts";
import { checkSandbox, runWithoutNetwork, scratchFolder } from "./no-network.ts";

/** npm has the network, so none of the packages' own code may run here. */
async function install(pinsFile: string, folder: string): Promise<void> {
  const dependencies: Record<string, string> = JSON.parse(readFileSync(pinsFile, "utf8"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, dependencies }));

  const flags = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"];
  await execa("npm", ["install", "--prefix", folder, ...flags], { stderr: "inherit" });
}

const [pinsFile, ...command] = process.argv.slice(2);
if (!pinsFile || command.length === 0) {
  throw new Error("Usage: with-third-party.ts <pins.json> <command> [arguments]");
}
await checkSandbox();

const scratch = scratchFolder();
await install(pinsFile, scratch);
process.exitCode = await runWithoutNetwork(command, {
  [MODULES_VARIABLE]: join(scratch, "node_modules"),
});
