// The packages of the npm and pnpm workspaces.
import type { Files } from "./project.ts";

export const BUILT_BY_TSC = /Building project '(?:.*\/)?(\w+)\/tsconfig\.json'/g;

function typescriptPackage(name: string, source: string, uses: string[] = [], more = {}): Files {
  const manifest = { name, version: "1.0.0", type: "module", exports: "./dist/index.js", ...more };
  return {
    [`packages/${name}/package.json`]: manifest,
    [`packages/${name}/tsconfig.json`]: {
      compilerOptions: {
        composite: true,
        module: "nodenext",
        lib: ["es5"],
        rootDir: "src",
        outDir: "dist",
      },
      references: uses.map((other) => ({ path: `../${other}` })),
    },
    [`packages/${name}/src/index.ts`]: source,
  };
}

const APP = `import { name } from "names";
import { greeting } from "words";
export const message = greeting + " " + name;
`;

export function typescriptPackages(appManifest: object): Files {
  return {
    ...typescriptPackage("names", 'export const name: string = "world";\n'),
    ...typescriptPackage("words", 'export const greeting: string = "hello";\n'),
    ...typescriptPackage("app", APP, ["names", "words"], appManifest),
  };
}
