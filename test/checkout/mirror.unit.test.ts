import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Mirror } from "../../extensions/subagent/checkout/mirror.ts";
import { Relocation } from "../../extensions/subagent/checkout/relocation.ts";
import { expect, test, until } from "../harness.ts";

const LONG_AGO = 499_162_500;
const RULES = { skipped: new Set(), followed: new Set(), onCopied: () => {} };

const contentsOf = (cwd) =>
  execFileSync(
    "sh",
    ["-c", "find . -printf '%p %y %m %l\\n' -type f -printf '%p %Ts\\n' -exec cksum {} + | sort"],
    { cwd, encoding: "latin1" },
  );

/** Only a change in a later tick of the kernel's clock can be told from the copying. */
function clockMovesOn() {
  const later = Date.now() + 12;
  return until(() => Date.now() > later);
}

const path = fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 3 });
const action = fc.record({
  side: fc.constantFrom("source", "source", "copy"),
  kind: fc.constantFrom("write", "write", "remove", "rename", "rename", "link", "chmod"),
  from: path,
  to: path,
});

test("a mirror equals its source after any changes to either, also ones that keep size and time", async ({
  world,
}) => {
  let serial = 1000;
  const acts = {
    write(from) {
      fs.mkdirSync(join(from, ".."), { recursive: true });
      fs.writeFileSync(from, String(++serial));
      fs.utimesSync(from, LONG_AGO, LONG_AGO);
    },
    remove: (from) => fs.rmSync(from, { recursive: true }),
    rename(from, to) {
      fs.renameSync(from, `${to}.moved`);
      fs.rmSync(to, { recursive: true, force: true });
      fs.renameSync(`${to}.moved`, to);
    },
    link: (from) => fs.symlinkSync(`nowhere-${++serial}`, from),
    chmod: (from) => fs.chmodSync(from, 0o700),
  };

  const play = async (rounds) => {
    const scratch = join(world.root, `story-${++serial}`);
    const sides = { source: join(scratch, "source"), copy: join(scratch, "copy") };
    for (const name of ["a/a/a", "a/a/b", "a/b/a", "b/a/a", "b/b"])
      acts.write(join(sides.source, name));
    const mirror = new Mirror(sides.source, sides.copy, scratch);

    for (const actions of [[], ...rounds]) {
      for (const { side, kind, from, to } of actions) {
        try {
          acts[kind](join(sides[side], ...from), join(sides[side], ...to));
        } catch {
          // The path is of the wrong kind by now.
        }
      }
      await clockMovesOn();
      await mirror.update(RULES);
      expect(contentsOf(sides.copy)).toBe(contentsOf(sides.source));
      await clockMovesOn();
    }
  };
  const rounds = fc.array(fc.array(action, { maxLength: 5 }), { minLength: 2, maxLength: 3 });
  await fc.assert(fc.asyncProperty(rounds, play), { seed: 21, numRuns: 25 });
});

// A small folder is searched without `find`.
test.for([0, 600])(
  "a mirror of %i more files copies again only what has changed",
  async (more, { world }) => {
    for (let file = 0; file < more; file++) world.write(`padding/${file}`, "");
    for (const name of ["top", "modules/one/index", "modules/two/index"]) world.write(name, name);
    const copy = join(world.root, "copy");
    const mirror = new Mirror(world.project, copy, world.root);
    const update = async () => {
      const copied = [];
      const onCopied = (name, kind) => kind === "file" && copied.push(name);
      await clockMovesOn();
      await mirror.update({ ...RULES, onCopied });
      await clockMovesOn();
      return copied.sort();
    };

    expect(await update()).toHaveLength(3 + more);
    expect(await update()).toEqual([]);
    world.write("modules/new", "");
    world.write(join(copy, "modules/two/index"), "spoilt");
    expect(await update()).toEqual(["modules/new", "modules/two/index"]);
  },
);

test.for([
  ["#!/app/.venv/bin/python", "#!/copy/app/.venv/bin/python"],
  ["cc -I/app/include -c '/app'", "cc -I/copy/app/include -c '/copy/app'"],
  ['{"url": "file:///app"}', '{"url": "file:///copy/app"}'],
  ["/bin:/app/bin:/link/bin", "/bin:/copy/app/bin:/copy/app/bin"],
  ["/app-old /app.bak /apple /my/app ./app $x/app /copy/app", undefined],
])("the project's path is replaced where it is one: %s", ([text, expected = text]) => {
  expect(new Relocation(["/app", "/link"], "/copy/app").apply(text)).toBe(expected);
});
