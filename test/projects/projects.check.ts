// Every project of the table goes through the same trial, with and without bubblewrap.
import { basename, dirname, resolve } from "node:path";
import { describe } from "vitest";
import { isolated, withoutBubblewrap } from "../changes-kit.ts";
import { bash, expect, steps, test } from "../harness.ts";
import { CaseInsensitiveDisk, needsCaseInsensitiveDisk } from "../rig/case-insensitive.ts";
import { NAMES_VARIABLE } from "./environment.ts";
import { differences, fingerprint } from "./fingerprint.ts";
import { loadProjects } from "./project.ts";
import { User } from "./user.ts";

const MODES = ["with bubblewrap", "without bubblewrap"];
const projects = await loadProjects(process.env[NAMES_VARIABLE]?.split(",") ?? []);

/** Each child runs the last line of its task, and answers with the output. */
const runsItsTask = (request) => steps(bash(request.messages[0].text.split("\n").at(-1)))(request);

function startPi(world, user, mode) {
  if (mode === "with bubblewrap") return user.startPi([]);
  const [hidesBubblewrap] = withoutBubblewrap(world).env.PATH.split(":");
  return user.startPi([hidesBubblewrap]);
}

/** Gives the results, and what was compiled in the first checkout and in each reused one. */
async function delegateChanges(pi, user, { breaking, sound, together }) {
  const tasks = [...breaking, sound].map(({ command }) => isolated(command));
  const calls = together ? [tasks] : tasks.map((task) => [task]);
  const builds = [];
  for (const tasks of calls) {
    builds.push(await user.watch(() => pi.delegate({ tasks, verify: user.check, retries: 0 })));
  }
  return { builds, results: builds.flatMap(({ result }) => result.results) };
}

function expectTrueVerdicts({ breaking }, results) {
  const verdicts = results.map(({ status, verify, changes, error, output }) => ({
    verdict: `${status}, passed: ${verify?.passed}, ${changes?.state}`,
    error,
    childSawError: /Command exited with code/.test(output) && output,
  }));
  expect(verdicts).toEqual([
    ...breaking.map(({ failure }) => ({
      verdict: "failed, passed: false, kept",
      error: expect.stringMatching(failure),
      childSawError: false,
    })),
    { verdict: "completed, passed: true, applied", error: undefined, childSawError: false },
  ]);
}

function expectWarm({ keyedOnPath }, cold, own, builds) {
  // Unless the user's build compiles something and spares something, the comparison says nothing.
  expect.soft(own.compiled, "the user's warm build").not.toEqual([]);
  expect.soft(own.compiled.length, "the user's warm build").toBeLessThan(cold.compiled.length);
  for (const { compiled } of builds) {
    const needless = compiled.filter(
      (unit) => !own.compiled.includes(unit) && !keyedOnPath?.test(unit),
    );
    expect.soft(needless, "compiled in a checkout, but not by the user").toEqual([]);
  }
}

function describeBuilds(cold, own, builds) {
  const list = ({ compiled }) =>
    compiled.length > 8
      ? compiled.length
      : compiled.map((unit) => basename(unit)).join(" ") || "nothing";
  return `Compiled cold: ${list(cold)}; user: ${list(own)}; checkouts: ${builds.map(list).join(" | ")}`;
}

async function trial(world, project, mode, disk = undefined) {
  const user = new User(world, project, disk);
  await user.setUp();
  console.log(`Versions: ${(await user.run(project.versions)).replaceAll("\n", "; ")}`);
  const cold = await user.watch(() => user.run(user.check));
  const before = fingerprint(dirname(user.root));

  world.child = runsItsTask;
  const pi = await startPi(world, user, mode);
  for (const { command, says } of project.probes ?? []) {
    const { results } = await pi.delegate(isolated(command));
    expect
      .soft(results, command)
      .toMatchObject([
        { status: "completed", output: expect.stringMatching(says), changedFiles: [] },
      ]);
  }
  const { builds, results } = await delegateChanges(pi, user, project);
  await pi.quit();

  // A remote is there to be pushed to.
  const written = differences(before, fingerprint(dirname(user.root))).filter(
    (path) => !path.includes("/remote.git/"),
  );
  const landed = project.sound.files.map((file) => resolve(user.cwd, file)).sort();
  expect.soft(written, "written in the real tree").toEqual(landed);
  expectTrueVerdicts(project, results);
  const notes = results.at(-1).notes;
  if (notes.length > 0) console.log(`Notes: ${notes.join(" ")}`);

  // The user's build now has the same change to compile, from the same warm state.
  if (project.compiled?.beforeOwnBuild) await user.run(project.compiled.beforeOwnBuild);
  const own = await user.watch(() => user.run(user.check));
  if (project.compiled) {
    console.log(describeBuilds(cold, own, builds));
    expectWarm(project.compiled, cold, own, builds);
  }
  if (project.neverSays) {
    for (const { output } of [...builds, own]) expect.soft(output).not.toMatch(project.neverSays);
  }
  if (project.afterwards) await user.run(project.afterwards);
}

describe.each(projects.map((project) => [project.name, project]))("%s", (_name, project) => {
  test.for(MODES)("%s", (mode, { world }) => trial(world, project, mode));

  if (!project.caseInsensitive) return;
  test.for(MODES)("%s, on a case-insensitive disk", async (mode, { world, skip }) => {
    needsCaseInsensitiveDisk(skip);
    await trial(world, project, mode, await CaseInsensitiveDisk.mount(world));
  });
});
