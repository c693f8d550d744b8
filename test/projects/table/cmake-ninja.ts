// Ninja keeps a hash of each command, absolute paths included, so it compiles everything again.
import type { Project } from "../project.ts";
import cmake from "./cmake.ts";

export default {
  ...cmake,
  needs: ["cmake", "ctest", "ninja", "cc"],
  install: "cmake -B build -G Ninja",
  versions: "cmake --version | head -1; ninja --version",
  compiled: { ...cmake.compiled, keyedOnPath: /\.c$/ },
} satisfies Project;
