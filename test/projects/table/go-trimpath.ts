// With -trimpath, the keys of Go's build cache leave out the project's path.
import type { Project } from "../project.ts";
import go from "./go.ts";

export default {
  ...go,
  env: () => ({ GOFLAGS: "-trimpath" }),
  compiled: { ...go.compiled, keyedOnPath: undefined },
} satisfies Project;
