// pi starts in one package of a workspace, and the change is in another, outside its folder.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";
import { BUILT_BY_TSC, typescriptPackages } from "../typescript.ts";

export default {
  needs: ["npm"],
  files: {
    ".gitignore": "node_modules/\ndist/\n*.tsbuildinfo\n",
    "package.json": { private: true },
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
    ...typescriptPackages({
      scripts: { test: "tsc -b --verbose && node --test app.test.js" },
      dependencies: { names: "workspace:*", words: "workspace:*" },
      devDependencies: { typescript: "5.9.3" },
    }),
    "packages/app/app.test.js": `import assert from "node:assert";
import { message } from "./dist/index.js";
assert.equal(message, "hello world");
`,
  },
  download: `npm install --ignore-scripts --prefix "$DOWNLOADS/tools/pnpm" pnpm@12.26.0
pnpm install --ignore-scripts`,
  install: "pnpm install",
  versions: "pnpm --version; pnpm exec tsc --version",
  cwd: "packages/app",
  check: "pnpm test",
  breaking: [breakGreeting("../words/src/index.ts")],
  sound: changeGreeting("../words/src/index.ts", "app.test.js"),
  compiled: { lines: BUILT_BY_TSC },
} satisfies Project;
