// Changes on a disk that ignores case and Unicode normalisation in names, as a Mac's does.
import { expect, test } from "./harness.ts";
import { CaseInsensitiveDisk, needsCaseInsensitiveDisk } from "./rig/case-insensitive.ts";

test("the test disk finds a file by any spelling, and keeps the one that it was given", async ({
  world,
  skip,
}) => {
  needsCaseInsensitiveDisk(skip);
  const disk = await CaseInsensitiveDisk.mount(world);
  const script = `git init -q; git config core.ignoreCase
    mkdir Dir; echo one > dir/Caf\u00e9; echo two >> DIR/cafe\u0301; cat dir/CAF\u00c9
    git add .; git mv Dir/Caf\u00e9 Dir/caf\u00e9
    touch -d @5 Dir/*; touch -a Dir/*; cp -a dir copy; stat -c '%n %Y' */*`;
  expect(await disk.sh(script)).toBe("true\none\ntwo\nDir/caf\u00e9 5\ncopy/caf\u00e9 5");
});
