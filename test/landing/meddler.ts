/** Every step of a landing moves, links or unlinks a file. This runs `act` before each, with `from` and `to` set. */
export const beforeEachStep = (world, act) =>
  world.extension(
    "meddler",
    `const real = process.getBuiltinModule("node:fs");
    let count = 0;
    for (const name of ["renameSync", "linkSync", "unlinkSync"]) {
      const move = real[name];
      real[name] = (source, target) => {
        const [from, to] = [String(source), String(target)];
        if (/landing|\\.pi-delegate-/.test(from + to)) { ${act} }
        return move(source, target);
      };
    }
    process.getBuiltinModule("node:module").syncBuiltinESMExports();`,
  );

export const DIE = 'process.kill(process.pid, "SIGKILL");';
