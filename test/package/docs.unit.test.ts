import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Value } from "typebox/value";
import { parse } from "yaml";
import { MANUAL } from "../../extensions/subagent/config/paths.ts";
import { roleSchema } from "../../extensions/subagent/config/role.ts";
import { parseMarkdownRole, parseRoleList } from "../../extensions/subagent/config/role-files.ts";
import { parseSettings, settingsSchema } from "../../extensions/subagent/config/settings.ts";
import {
  CALL_FIELDS,
  subagentParameters,
  TASK_FIELDS,
} from "../../extensions/subagent/planning/request.ts";
import { CHANGE_STATES, STATUSES } from "../../extensions/subagent/protocol/result.ts";
import { noUsage } from "../../extensions/subagent/protocol/usage.ts";
import {
  subagentOutput,
  subagentsParameters,
} from "../../extensions/subagent/tools/declarations.ts";
import { SUBCOMMANDS } from "../../extensions/subagent/ui/subcommands.ts";
import { expect, test } from "../harness.ts";
import { ROOT } from "../rig/world.ts";
import { BLOCKS, examples, PAGES, read } from "./pages.ts";

const fits = (name, value) => Value.Check(JSON.parse(read(`schemas/${name}.schema.json`)), value);

/** As GitHub makes them from headings. */
function anchorsIn(page) {
  const headings = read(page).match(/(?<=^#+ ).+/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every example is of a kind that is tested", () => {
  const kinds = [
    "js",
    "js recipe",
    "json recipe",
    "json settings",
    "json subagent",
    "markdown",
    "sh",
    "text",
    "yaml",
    "yaml job",
  ];
  expect([...new Set(BLOCKS.map((block) => block[1]))].sort()).toEqual(kinds);
});

test("the role and settings examples load without a problem, and fit the schemas", () => {
  const lists = [...examples("yaml"), read("agents/agents.yaml")];
  const files = [
    ...lists.map((text) => parseRoleList(text, "agents.yaml")),
    ...examples("markdown").map((text) => parseMarkdownRole(text, "role.md")),
  ];
  for (const { entries } of files) {
    expect(entries).not.toEqual([]);
    for (const entry of entries)
      expect(entry).toMatchObject({ role: { name: entry.name }, problems: [] });
  }
  for (const text of lists) expect(fits("agents", parse(text)), text).toBe(true);
  for (const text of examples("json settings")) {
    expect(parseSettings(text, "settings.json")).toMatchObject({
      problems: [],
      settings: JSON.parse(text),
    });
    expect(fits("settings", JSON.parse(text)), text).toBe(true);
  }
  expect([fits("agents", [{ name: "a", tols: [] }]), fits("settings", { maxDepth: 6 })]).toEqual([
    false,
    false,
  ]);
});

test("the job files fit their schema", () => {
  for (const text of examples("yaml job")) expect(fits("job", parse(text)), text).toBe(true);
  expect(fits("job", { agent: "worker", task: "Go.", verfy: "npm test" })).toBe(false);
});

test("every result field, status, action and state of changes is explained", () => {
  // A result's type has no schema at run time, so its fields are read from the source.
  const fields = read("extensions/subagent/protocol/result.ts").match(/(?<=^ {2})\w+(?=\??: )/gm);
  const { verify } = subagentOutput.properties.results.items.properties;
  const names = [
    ...fields.filter((name) => !["results", "tally"].includes(name)),
    ...Object.keys({ ...verify.properties, ...noUsage(), ...noUsage().cost }),
  ];
  expect(names).toContain("waitsForUser");
  const explained = {
    tools: names,
    troubleshooting: STATUSES,
    commands: subagentsParameters.properties.action.enum,
    changes: CHANGE_STATES,
  };
  for (const [page, words] of Object.entries(explained)) {
    expect(words.filter((word) => !read(`docs/${page}.md`).includes(`\`${word}\``))).toEqual([]);
  }
});

test("every field, setting, parameter and command is on its page", () => {
  const fields = {
    roles: roleSchema.shape,
    settings: settingsSchema.shape,
    tools: { ...CALL_FIELDS, ...TASK_FIELDS },
  };
  for (const [page, shape] of Object.entries(fields)) {
    for (const name of Object.keys(shape)) expect(read(`docs/${page}.md`)).toContain(`\`${name}\``);
  }
  for (const name of Object.keys(SUBCOMMANDS))
    expect(read("docs/commands.md")).toMatch(new RegExp(`[\` ]${name}[\` ]`));

  const marked = read("docs/tools.md").match(/\w+(?=` †)/g);
  const undeclared = Object.keys(CALL_FIELDS).filter(
    (name) => !(name in subagentParameters.properties),
  );
  expect(marked.sort()).toEqual(undeclared.sort());
});

function linksIn(page) {
  return [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test("every link leads somewhere", () => {
  for (const page of PAGES) {
    for (const { target, anchor } of linksIn(page)) {
      expect(existsSync(join(ROOT, target)), `${page} to ${target}`).toBe(true);
      if (anchor) expect(anchorsIn(target), `${page} to ${target}`).toContain(anchor);
    }
  }
});

test("the manual's first page leads to every packed page, and none leads out of the package", () => {
  const { files } = JSON.parse(read("package.json"));
  const isPacked = (path) => files.includes(path.split("/")[0]) && !files.includes(`!${path}`);
  const first = relative(ROOT, MANUAL);
  const packed = PAGES.filter(isPacked);
  const targetsOf = (page) => linksIn(page).map(({ target }) => target);

  expect(packed.filter((page) => page !== first && !targetsOf(first).includes(page))).toEqual([]);
  expect(packed.flatMap(targetsOf).filter((target) => !isPacked(target))).toEqual([]);
});
