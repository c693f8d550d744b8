// One change spans the repository and its submodule, whose .git is a file.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: [],
  files: { "../library/words.txt": "hello\n", "expected.txt": "hello\n" },
  install: `(cd ../library; git init -q; git add -A; git commit -qm 'Start the library')
git -c protocol.file.allow=always submodule add -q ../library library
git config submodule.recurse true`,
  versions: "git --version",
  check: "git submodule status && diff library/words.txt expected.txt",
  breaking: [breakGreeting("library/words.txt")],
  sound: changeGreeting("library/words.txt", "expected.txt"),
  probes: [
    { command: "git -C library log --format=%s", says: /said: Start the library\s*$/ },
    {
      command: "echo more >>library/words.txt && git reset -q --hard && cat library/words.txt",
      says: /said: hello\s*$/,
    },
    {
      command:
        "git -C library commit -q --allow-empty -m mine && git -C library reset -q HEAD~ && echo done",
      says: /said: done/,
    },
  ],
  afterwards: "git -C library status --short | grep -x ' M words.txt'",
  caseInsensitive: true,
} satisfies Project;
