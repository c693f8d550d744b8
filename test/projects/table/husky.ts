// core.hooksPath names an ignored folder, and every npm install sets it again.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["npm"],
  files: {
    ".gitignore": "node_modules/\n",
    "package.json": {
      name: "greeter",
      private: true,
      scripts: { prepare: "husky", test: "diff words.txt expected.txt" },
      devDependencies: { husky: "9.1.7" },
    },
    ".husky/pre-commit": "npm test\n",
    ".husky/pre-push": "echo Nothing may be pushed; exit 1\n",
    "words.txt": "hello\n",
    "expected.txt": "hello\n",
  },
  download: "npm install --ignore-scripts",
  install: "npm install",
  afterCommit: `git init -q --bare ../remote.git
git remote add origin "$(realpath ../remote.git)"`,
  versions: "git --version; npm ls husky | grep -o 'husky@.*'",
  check: "npm test",
  breaking: [breakGreeting("words.txt")],
  sound: {
    command: `npm install && ${changeGreeting("words.txt", "expected.txt").command} && git commit -qam greet`,
    files: ["words.txt", "expected.txt"],
  },
  probes: [{ command: "git push origin HEAD:pushed || echo not pushed", says: /not pushed/ }],
  afterwards: `test -z "$(git ls-remote origin)"
git commit -am landed 2>&1 | grep 'diff words.txt expected.txt'`,
  caseInsensitive: true,
} satisfies Project;
