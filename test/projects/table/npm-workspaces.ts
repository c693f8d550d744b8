// Packages that find each other through links in node_modules, and are built incrementally.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";
import { BUILT_BY_TSC, typescriptPackages } from "../typescript.ts";

export default {
  needs: ["npm"],
  files: {
    ".gitignore": "node_modules/\ndist/\n*.tsbuildinfo\n",
    "package.json": {
      private: true,
      workspaces: ["packages/*"],
      scripts: { test: "tsc -b --verbose packages/app && node --test app.test.mjs" },
      devDependencies: { typescript: "7.0.2" },
    },
    ...typescriptPackages({ dependencies: { names: "*", words: "*" } }),
    "app.test.mjs": `import assert from "node:assert";
import { message } from "app";
assert.equal(message, "hello world");
`,
  },
  download: "npm install --ignore-scripts",
  install: "npm install",
  versions: "node --version; npm --version; npx tsc --version",
  check: "npm test",
  breaking: [breakGreeting("packages/words/src/index.ts")],
  sound: changeGreeting("packages/words/src/index.ts", "app.test.mjs"),
  compiled: { lines: BUILT_BY_TSC },
} satisfies Project;
