// Large files are pointers in the history, and a pre-push hook uploads their contents.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["git-lfs"],
  files: { "words.bin": "hello\n", "names.bin": "world\n", "expected.txt": "hello\n" },
  install: "git lfs install; git lfs track '*.bin'",
  afterCommit: `git init -q --bare ../remote.git
git remote add origin "file://$(realpath ../remote.git)"
git push -q origin main`,
  versions: "git --version; git lfs version",
  check: "diff words.bin expected.txt && git lfs ls-files | grep names.bin",
  breaking: [breakGreeting("words.bin")],
  sound: changeGreeting("words.bin", "expected.txt"),
  probes: [
    { command: 'echo "status: [$(git status --short 2>&1)]"', says: /status: \[\]/ },
    { command: "rm names.bin && git checkout -q names.bin && cat names.bin", says: /said: world/ },
    {
      command:
        "git switch -qc pushed && echo new >new.bin && git add new.bin && git commit -qm new && echo committed; git push origin pushed; git switch -q main",
      says: /committed/,
    },
  ],
  // A push may be refused. If it was not, the remote must have the contents too.
  afterwards: `git add -A
git show :words.bin | grep '^oid sha256:'
if git -C ../remote.git rev-parse -q --verify pushed; then
  git clone -q -b pushed "$(git remote get-url origin)" ../clone
  grep -x new ../clone/new.bin
fi`,
  caseInsensitive: true,
} satisfies Project;
