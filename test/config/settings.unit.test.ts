import { parseSettings } from "../../extensions/subagent/config/settings.ts";
import { expect, test } from "../harness.ts";

test("settings take comments, trailing commas, quoted numbers and any case", () => {
  const typed =
    '{\n// slow machine\n"timeout_ms": "900000", "Delivery": "Steer", "denyTools": "bash, edit",\n}';
  expect(parseSettings(typed, "settings.json")).toMatchObject({
    problems: [],
    settings: { timeoutMs: 900_000, delivery: "steer", denyTools: ["bash", "edit"], maxDepth: 1 },
  });
  expect(parseSettings('{"deny_tools": ["bash"] oops}', "settings.json").fatal).toMatch(
    /not valid JSON/,
  );
  expect(parseSettings("{\n“maxDepth”: 2}", "settings.json").problems[0]).toMatch(
    /:2: .*curly quotes/,
  );
  expect(parseSettings('{\n"maxDepth": 6,\n"timeoutMs": "10m"}', "settings.json").problems).toEqual(
    [
      "settings.json:2: maxDepth must be a whole number from 1 to 5, but is 6",
      expect.stringMatching(/:3: timeoutMs must be a whole number .* but is "10m"/),
    ],
  );
});
