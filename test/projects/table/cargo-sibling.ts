// A dependency beside the repository. Cargo knows it by its absolute path.
import type { Project } from "../project.ts";
import cargo, { manifest } from "./cargo.ts";

export default {
  ...cargo,
  files: {
    ...cargo.files,
    "../sibling/Cargo.toml": manifest("sibling"),
    "../sibling/src/lib.rs": 'pub const NAME: &str = "world";\n',
    "Cargo.toml": `${cargo.files["Cargo.toml"]}sibling = { path = "../sibling" }\n`,
    "src/main.rs": cargo.files["src/main.rs"].replace('"world"', "sibling::NAME"),
  },
  compiled: { ...cargo.compiled, keyedOnPath: /^sibling$/ },
} satisfies Project;
