// A filter encrypts files with a key that lies in the git folder.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["git-crypt"],
  files: {
    ".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n",
    "words.secret": "hello\n",
    "names.secret": "world\n",
    "expected.txt": "hello\n",
  },
  install: "git-crypt init",
  versions: "git --version; git-crypt --version",
  check: "git status --short && diff words.secret expected.txt",
  breaking: [breakGreeting("words.secret")],
  sound: changeGreeting("words.secret", "expected.txt"),
  probes: [
    {
      command: 'touch names.secret; echo "status: [$(git status --short 2>&1)]"',
      says: /status: \[\]/,
    },
    {
      command: "echo more >>names.secret && git diff && git checkout -q names.secret",
      says: / world\n\+more/,
    },
  ],
  afterwards: "git add -A; git cat-file blob :words.secret | grep -a GITCRYPT",
  caseInsensitive: true,
} satisfies Project;
