// A filter encrypts files with a key that lies in the git folder.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["git-crypt"],
  files: {
    ".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n",
    "words.secret": "hello\n",
    // git-crypt shows no diff of a file of only a few bytes.
    "names.secret": "all the people of the whole world\n",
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
