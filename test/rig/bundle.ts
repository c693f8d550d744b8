// Bundles the extension before the tests run. File by file, pi takes a second to load it.
import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import writeFileAtomic from "write-file-atomic";
import { BUNDLE } from "./bundle-path.ts";

const SOURCE_DIR = join(import.meta.dirname, "../../extensions/subagent");
const quoted = JSON.stringify;

/** Each file still knows its own place, and what it imports by path is in the bundle too. */
const keepPlaces: Plugin = {
  name: "keep-places",
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8")
        .replaceAll("import.meta.dirname", () => quoted(dirname(path)))
        .replaceAll("import.meta.url", () => quoted(pathToFileURL(path)))
        .replaceAll(
          /import\(SOURCE\.pathOf\("(.+?)"\)\)/g,
          (_call, name) => `import(${quoted(join(SOURCE_DIR, name))})`,
        ),
    }));
  },
};

export async function setup(): Promise<void> {
  const { outputFiles } = await build({
    entryPoints: [join(SOURCE_DIR, "index.ts")],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    mainFields: ["module", "main"],
    external: ["@earendil-works/*", "typebox"],
    plugins: [keepPlaces],
    logOverride: { "empty-import-meta": "error" },
    // As a function, it can be given pi's own modules, and run afresh after a reload.
    banner: { js: 'module.exports = (function (module, require) { "use strict";' },
    footer: { js: "return module.exports; });" },
  });
  mkdirSync(dirname(BUNDLE), { recursive: true });
  await writeFileAtomic(BUNDLE, outputFiles.map(({ text }) => text).join(""));
}
