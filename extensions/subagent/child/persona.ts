import {
  type ExtensionAPI,
  getAgentDir,
  loadProjectContextFiles,
} from "@earendil-works/pi-coding-agent";
import type { ChildConfig } from "../protocol/child-config.ts";

export function replacePersona(pi: ExtensionAPI, config: ChildConfig): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections.assignment = config.guidance;
    if (options.cwd !== config.cwd) {
      options.cwd = config.cwd;

      if (!process.argv.includes("--no-context-files")) {
        options.contextFiles = loadProjectContextFiles({
          cwd: config.cwd,
          agentDir: getAgentDir(),
        });
      }
    }
    if (!config.systemPrompt) return;
    options.customPrompt = config.systemPrompt;
    // pi drops its tool rules along with its persona.
    const rules = new Set([
      ...pi.getActiveTools().flatMap((tool) => options.toolGuidelines[tool] ?? []),
      ...options.promptGuidelines,
    ]);
    options.sections.rules = [...rules].map((rule) => `- ${rule}`).join("\n");
  });
}
