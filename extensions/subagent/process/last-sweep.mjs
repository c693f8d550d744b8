// What the watchdog runs once pi is dead. Its input is the scope of each child, as JSON.
import { readFileSync } from "node:fs";
import modules from "node:module";

const GRACE_MS = 3000;

// Node does not strip types by itself below node_modules, where this package may be.
if (!process.versions.bun) {
  modules.registerHooks({
    load(url, context, next) {
      if (!url.endsWith(".ts")) return next(url, context);
      const source = modules.stripTypeScriptTypes(readFileSync(new URL(url), "utf8"));
      return { format: "module", source, shortCircuit: true };
    },
  });
}

const { Sweep } = await import("./sweep.ts");
const scopes = JSON.parse(readFileSync(0, "utf8"));
await Promise.all(
  scopes.map(async (scope) => {
    const sweep = new Sweep(scope);
    if (scope.endsByItself) await sweep.awaitOwnEnd(GRACE_MS);
    await sweep.endAll(GRACE_MS);
  }),
);
