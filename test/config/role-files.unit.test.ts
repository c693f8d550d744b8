// Role files as people save and type them.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { readMarkdownRole, readRoleList } from "../../extensions/subagent/config/role-files.ts";
import { expect, readFixture, test } from "../harness.ts";

let written = 0;
const read = (world, extension, content) =>
  (extension === "md" ? readMarkdownRole : readRoleList)(
    world.write(`${++written}/role.${extension}`, content),
  );
const roles = ({ entries }) =>
  entries.map(({ role, problems }) => ({ ...role, file: undefined, problems }));

const SAVED = {
  "a byte-order mark": (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  "trailing spaces": (text) => text.replaceAll("\n", "  \n"),
  "blank lines around": (text) => `\n\n${text}\n\n`,
  "no final line break": (text) => text.trimEnd(),
};

test.for(Object.keys(SAVED))("a file with %s gives the same roles", (form, { world }) => {
  for (const name of [
    "agents-map.yaml",
    "claude-style.md",
    "colon-in-description.md",
    "no-name.md",
  ]) {
    const [clean, saved] = [(text) => text, SAVED[form]].map((save) =>
      roles(read(world, name.split(".")[1], save(readFixture(`inputs/${name}`)))).map((role) => ({
        ...role,
        systemPrompt: role.systemPrompt.replace(/ +$/gm, ""),
      })),
    );
    expect(clean[0].name).toBeTruthy();
    expect(saved, name).toEqual(clean);
  }
});

test("roles may be a list or a map, also under agents: or roles:, and a file may hold none", ({
  world,
}) => {
  const expected = roles(read(world, "yaml", "- name: a\n  tools: [read, ls]"));
  expect(expected).toMatchObject([{ name: "a", tools: ["read", "ls"], problems: [] }]);
  for (const form of [[{ name: "a", tools: "read, ls" }], { a: { tools: "read ls" } }]) {
    for (const file of [form, { agents: form }, { roles: form }]) {
      expect(roles(read(world, "yaml", stringify(file)))).toEqual(expected);
    }
  }
  for (const empty of ["", "# none yet\n", "agents:\n"])
    expect(read(world, "yaml", empty)).toEqual({ entries: [] });
});

test("a file that cannot be used is refused with its cause", ({ world }) => {
  const levels = Array.from(
    { length: 12 },
    (_, at) => `l${at + 1}: &l${at + 1} [${`*l${at},`.repeat(9)}]`,
  );
  const refusals = [
    [["l0: &l0 [x]", ...levels].join("\n"), /role\.yaml:2: unusable YAML alias/],
    [`# ${"x".repeat(1024 * 1024)}`, /over the limit of 1 MB/],
    [Buffer.from("\ufeff- name: a", "utf16le"), /not UTF-8 text; save it as UTF-8/],
    [Buffer.from("- name: café", "latin1"), /not UTF-8 text/],
    ["- name: a\n\ttools: []", /role\.yaml:2: not valid YAML: indent with spaces, not tabs/],
    ["```yaml\n- name: a\n  tools: []\n```", /role\.yaml:1: not valid YAML: remove the ``` lines/],
    ["- name:\u00a0a\n  tools: []", /role\.yaml:1: not valid YAML: .*no-break space/],
    ["just words", /must be a list of roles/],
  ];
  for (const [content, cause] of refusals)
    expect(read(world, "yaml", content).failure).toMatch(cause);
  expect(read(world, "md", "---\nname: a\n").failure).toMatch(/no closing ---/);
  expect(read(world, "yaml", "- name: a\n  tools:\n").entries[0].problems[0]).toMatch(
    /:2: .*\[\] for none/,
  );
});

test.for(["  tools: read", " readOnly: true", "\tdisallowedTools: Bash", "  permission: deny"])(
  "%j does not vanish into the description above it",
  (line, { world }) => {
    const { failure, entries } = read(world, "md", `---\ndescription: Reviews\n${line}\n---\nGo.`);
    expect(failure).toMatch(/role\.md:3: .* is indented/);
    expect(entries[0].role).toBeUndefined();
  },
);

test("a description in prose ends at a field, however that is spelt", ({ world }) => {
  const prose = "description: Use when: asked.\n  Tools: it names them\n  Note: be brief";
  const { entries } = read(world, "md", `---\n${prose}\nRead only: yes\n"tools": ls\n---\nGo.`);
  expect(entries[0].role).toMatchObject({
    description: "Use when: asked. Tools: it names them Note: be brief",
    readOnly: true,
    tools: ["ls"],
  });
});

test("a role below a long comment is a problem, and no page", ({ world }) => {
  const comment = "<!--\nCopyright\nLicence\nTerms\n-->\n";
  expect(read(world, "md", `${comment}---\nname: worker\ntools: read\n---\nGo.`)).toMatchObject({
    failure: expect.stringContaining('the file starts with "<!--"'),
    entries: [{ name: "worker" }],
  });
  expect(read(world, "md", `${comment}# Guide`)).toEqual({ entries: [] });
});

test("a body that a prompt field overrules is mentioned", ({ world }) => {
  const [{ role }] = read(world, "md", "---\nprompt: Be brief.\n---\nNever push.").entries;
  expect(role.cautions).toEqual([expect.stringMatching(/field prompt .* below the front matter/)]);
});

test("what stands beside agents: is reported, unless it holds an anchor", ({ world }) => {
  const file =
    "version: 1\nbase: &base {tools: ls}\nagents:\n  a: *base\nworker:\n  readOnly: true";
  expect(read(world, "yaml", file).entries).toMatchObject([
    { name: "a", role: { tools: ["ls"] } },
    { name: "", problems: [expect.stringMatching(/:5: "worker" is ignored.*outside agents:/)] },
  ]);
});

test("a link to a file that is gone is a broken file, and no absent one", ({ world }) => {
  const link = join(world.project, "worker.md");
  symlinkSync("moved.md", link);
  expect(readMarkdownRole(link)).toMatchObject({
    failure: expect.stringContaining("is a link to moved.md, which does not exist"),
    entries: [{ name: "worker" }],
  });
  world.write("moved.md", "---\ntools: ls\n---\n");
  expect(readMarkdownRole(link).entries[0].role.tools).toEqual(["ls"]);
});

test.for([
  ["protected_paths: [test/]", /:3: .*did you mean protect\?/],
  ["verifyCommand: npm test", /:3: .*did you mean verify\?/],
])("a role does not run with %s misread", ([line, problem], { world }) => {
  const files = { md: `---\nname: a\n${line}\n---\nGo.`, yaml: `\n- name: a\n  ${line}` };
  for (const [extension, content] of Object.entries(files)) {
    const { entries } = read(world, extension, content);
    expect(entries).toEqual([{ name: "a", problems: [expect.stringMatching(problem)] }]);
  }
});

test.for([
  ["verify: ! grep -r TODO src", { verify: "! grep -r TODO src" }],
  ["protect: [test/*, !test/new.js]", { protect: ["test/*", "!test/new.js"] }],
])("%s keeps its exclamation mark", ([line, role], { world }) => {
  const files = { md: `---\nname: a\n${line}\n---\nGo.`, yaml: `- name: a\n  ${line}` };
  for (const [extension, content] of Object.entries(files))
    expect(read(world, extension, content).entries).toMatchObject([{ role }]);
});

test("a description may start with an exclamation mark", ({ world }) => {
  const { entries } = read(world, "md", "---\ndescription: !Use with care\n---\nGo.");
  expect(entries[0].role.description).toBe("!Use with care");
});

test("roles before a --- line work, and those after it are not passed over", ({ world }) => {
  const problems = [expect.stringMatching(/:2: .*---/)];
  const after = (rest) => read(world, "yaml", `- name: a\n---\n${rest}`).entries;
  const first = { name: "a", role: { name: "a" } };

  expect(after("- name: worker\n  readOnly: true\n")).toMatchObject([
    first,
    { name: "worker", problems },
  ]);
  expect(after("- name: a\n  tools: [ls\n")).toMatchObject([first, { name: "", problems }]);
});
