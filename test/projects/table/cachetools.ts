// A real package from PyPI, with the tests that its source distribution ships.
import type { Project } from "../project.ts";
import pip from "./pip.ts";

const VERSION = "8.0.0";
const MODULE = "src/cachetools/__init__.py";

const NEW_METHOD = "    def is_full(self):\\n        return self.currsize >= self.maxsize\\n";
const NEW_TEST =
  "import cachetools\\ndef test_full():\\n    assert cachetools.Cache(0).is_full()\\n";

export default {
  needs: ["python3", "tar"],
  files: { ".gitignore": pip.files[".gitignore"] },
  download: `${pip.download}
python3 -m pip download --only-binary :all: -d "$DOWNLOADS/wheels" setuptools-scm
python3 -m pip download --no-deps --no-binary cachetools -d "$DOWNLOADS/sources" cachetools==${VERSION}`,
  install: `tar xf "$DOWNLOADS/sources/cachetools-${VERSION}.tar.gz" --strip-components 1
${pip.install}`,
  versions: pip.versions,
  check: ".venv/bin/pytest -q",
  together: true,
  breaking: [
    {
      // The LRU cache now evicts its most recently used item.
      command: `sed -i '/^class LRUCache/,/def clear/ s/next(iter(/next(reversed(/' ${MODULE}`,
      failure: /FAILED tests\/test_lru\.py/,
    },
  ],
  sound: {
    command: `sed -i '/^class Cache(/,/def __repr__/ s/^    def __repr__/${NEW_METHOD}\\n&/' ${MODULE} && printf '${NEW_TEST}' >tests/test_full.py`,
    files: [MODULE, "tests/test_full.py"],
  },
  compiled: pip.compiled,
} satisfies Project;
