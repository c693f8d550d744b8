// An editable install in the src layout: only a path inside .venv leads to the code.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["python3"],
  files: {
    ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n.pytest_cache/\n",
    "pyproject.toml": `[build-system]
requires = ["setuptools==84.2.1"]
build-backend = "setuptools.build_meta"

[project]
name = "greeter"
version = "1.0"
scripts = { greet = "greeter:main" }
`,
    "src/greeter/__init__.py": `from .names import NAME
from .words import GREETING

def main():
    print(GREETING, NAME)
`,
    "src/greeter/names.py": 'NAME = "world"\n',
    "src/greeter/words.py": 'GREETING = "hello"\n',
    "tests/test_words.py": `import greeter

def test_greeting():
    assert greeter.GREETING == "hello"
`,
    "tests/test_script.py": `import pathlib, subprocess, sys
import greeter

def test_script_agrees_with_library():
    script = pathlib.Path(sys.executable).with_name("greet")
    assert subprocess.check_output(script, text=True) == f"{greeter.GREETING} world\\n"
`,
  },
  download:
    'python3 -m pip download --only-binary :all: -d "$DOWNLOADS/wheels" pytest==9.2.0 setuptools==84.2.1',
  install: "python3 -m venv .venv; .venv/bin/pip install pytest==9.2.0 -e .",
  versions: ".venv/bin/python --version; .venv/bin/pip --version | cut -d' ' -f1,2",
  check: ".venv/bin/pytest -q",
  breaking: [breakGreeting("src/greeter/words.py")],
  sound: changeGreeting("src/greeter/words.py", "tests/test_words.py"),
  compiled: { artefacts: "*.pyc" },
} satisfies Project;
