// uv run syncs the venv before each command, from files that are linked to uv's cache.
import type { Project } from "../project.ts";
import pip from "./pip.ts";

export default {
  ...pip,
  files: {
    ...pip.files,
    "pyproject.toml": `${pip.files["pyproject.toml"]}requires-python = ">=3.10"

[dependency-groups]
dev = ["pytest==9.2.0"]

[tool.uv]
environments = ["sys_platform == 'linux' and python_version >= '3.11'"]
`,
  },
  download: `${pip.download}
python3 -m pip install --only-binary :all: --upgrade --target "$DOWNLOADS/tools/uv" uv==0.13.8`,
  install: `mkdir -p ~/.config/uv
printf 'no-index = true\\nfind-links = ["%s"]\\n' "$DOWNLOADS/wheels" >~/.config/uv/uv.toml
uv sync`,
  versions: "uv --version; .venv/bin/python --version",
  check: "uv run pytest -q",
} satisfies Project;
