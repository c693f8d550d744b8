// The layers of docs/architecture.md. A folder imports only from the rows below its own.
const LAYERS = [
  ["session"],
  ["tools", "ui"],
  ["actions"],
  ["engine"],
  ["prestart"],
  ["scheduling"],
  ["delivery"],
  ["jobs"],
  ["runs"],
  ["planning"],
  ["workspace"],
  ["checkout", "landing"],
  ["git", "remote"],
  ["drivers"],
  ["briefing", "store"],
  ["process", "providers"],
  ["host"],
  ["update"],
  ["config"],
  ["protocol"],
  ["pi-internals"],
  ["text", "util"],
];

const ROOT = "^extensions/subagent/";
const anyOf = (folders) => `${ROOT}(${folders.join("|")})/`;
const rule = (name, from, to) => ({ name, severity: "error", from, to });

const downOnly = LAYERS.flatMap((row, index) =>
  row.map((folder) =>
    rule(
      `${folder}-imports-down`,
      { path: anyOf([folder]) },
      {
        path: ROOT,
        pathNot: [
          anyOf([folder, ...LAYERS.slice(index + 1).flat()]),
          // The session loads the rest of the code through this one file.
          ...(folder === "session" ? [`${ROOT}runtime.ts`] : []),
        ],
      },
    ),
  ),
);

module.exports = {
  forbidden: [
    ...downOnly,
    rule(
      "child-stands-apart",
      { path: anyOf(["child"]) },
      {
        path: ROOT,
        pathNot: [
          anyOf(["child", "protocol", "pi-internals", "text", "util"]),
          `${ROOT}host/mcp.ts`,
          `${ROOT}process/groups.ts`,
        ],
      },
    ),
    rule("only-host-holds-pi", { pathNot: anyOf(["host"]) }, { path: `${ROOT}host/link.ts` }),
    rule(
      "only-drivers-know-their-kind",
      { pathNot: anyOf(["drivers"]) },
      {
        path: `${ROOT}drivers/(pi|acp)/`,
      },
    ),
  ],
  // The TypeScript compiler has no JavaScript API from version 7 on.
  options: { parser: "swc", includeOnly: ROOT },
};
