import { contentText } from "@earendil-works/pi-ai";
import type { MessageRenderer, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Box, type Component, Text } from "@earendil-works/pi-tui";
import { isLive, MOST_SHOWN_SINGLY, type RunDetails, resultsIn } from "../protocol/result.ts";
import { isRecord } from "../text/calls.ts";
import { inert, oneLine } from "../text/format.ts";
import { runCard } from "./card.ts";
import { drawn } from "./layout.ts";

export const DETACH_KEY = "ctrl+alt+b";
export const RUNS_KEY = "ctrl+alt+r";
const COLLAPSED_LINES = 8;

export function renderPost(
  { data }: { data?: unknown },
  _options: unknown,
  theme: Theme,
): Component {
  return new Text(theme.fg("dim", inert(isRecord(data) ? String(data.text) : "")), 1, 0);
}

function title(tool: string, words: unknown[], theme: Theme): Component {
  const rest = oneLine(words.filter((word) => typeof word === "string").join(" "));
  return drawn(() => [`${theme.fg("toolTitle", theme.bold(tool))} ${theme.fg("accent", rest)}`]);
}

/** The arguments are still being written, so any part may be missing or of the wrong type. */
export function renderSubagentCall(input: unknown, theme: Theme): Component {
  const { agent, tasks, chain, race, each, eachFrom, job, fork } = isRecord(input) ? input : {};
  const listed = [tasks, chain].find(Array.isArray)?.filter(isRecord) ?? [];
  const named = listed
    .slice(0, MOST_SHOWN_SINGLY)
    .map((task) => task.agent)
    .join(chain ? " → " : ", ");
  const more = listed.length > MOST_SHOWN_SINGLY && `and ${listed.length - MOST_SHOWN_SINGLY} more`;
  const times = Array.isArray(each) && each.length > 0 && `× ${each.length}`;
  return title(
    "subagent",
    [
      named || agent || job,
      more,
      times || (typeof eachFrom === "string" && eachFrom && `× ${eachFrom}`),
      race === true && "(race)",
      fork === true && "(fork)",
    ],
    theme,
  );
}

export function renderControlCall(input: unknown, theme: Theme): Component {
  const { action, target, message } = isRecord(input) ? input : {};
  return title("subagents", [action, target, message], theme);
}

/** A refusal has no details, and those of an older version have fewer. */
function detailsIn(details: unknown): RunDetails {
  return { ...(isRecord(details) ? details : {}), results: resultsIn(details) };
}

export const renderResult: NonNullable<ToolDefinition["renderResult"]> = (
  result,
  { expanded, isPartial },
  theme,
  context,
) => {
  const details = detailsIn(result.details);
  const { results, tally } = details;
  const expandHint = expanded ? undefined : context.keyHint("app.tools.expand", "to expand");
  if (results.length > 0 || tally) {
    const endedHint = results.every(isLive) ? undefined : expandHint;
    const hint = isPartial
      ? theme.fg("dim", `${DETACH_KEY} moves this to the background`)
      : endedHint;
    return runCard(details, { theme, expanded, waiting: isPartial, hint });
  }
  const lines = inert(contentText(result.content)).split("\n");
  const cut = expandHint && lines.length > COLLAPSED_LINES;
  const text = theme.fg(
    context.isError ? "error" : "toolOutput",
    lines.slice(0, cut ? COLLAPSED_LINES : undefined).join("\n"),
  );
  return new Text(cut ? `${text}\n${expandHint}` : text, 0, 0);
};

export const renderPush: MessageRenderer = (message, { expanded, outputPad, keyHint }, theme) => {
  const box = new Box(outputPad, 1, (text) => theme.bg("customMessageBg", text));
  const hint = expanded ? undefined : keyHint("app.tools.expand", "to expand");
  box.addChild(title("subagent", ["back from the background"], theme));
  box.addChild(runCard(detailsIn(message.details), { theme, expanded, waiting: false, hint }));
  return box;
};
