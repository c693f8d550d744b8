// The user activated the venv before starting pi, and a child installs the project again.
import { delimiter, join } from "node:path";
import type { Project } from "../project.ts";
import pip from "./pip.ts";

export default {
  ...pip,
  env: (root, path) => ({
    VIRTUAL_ENV: join(root, ".venv"),
    PATH: [join(root, ".venv/bin"), path].join(delimiter),
  }),
  check: "pytest -q",
  probes: [{ command: "pip install -e .", says: /Successfully installed greeter/ }],
} satisfies Project;
