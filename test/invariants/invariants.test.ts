// What must hold however features are combined.
// PI_DELEGATE_TEST_SEED and PI_DELEGATE_TEST_SCENARIOS choose other and more combinations.
import { needsSandbox, test } from "../harness.ts";
import { play } from "./play.ts";
import { SCENARIOS, titleOf } from "./scenarios.ts";

const hasCompleted = ({ rounds }) => rounds.some(({ status }) => status === "completed");
const names = (tasks) => tasks.map(({ name }) => name);

test.concurrent.for(SCENARIOS.map((scenario) => [titleOf(scenario), scenario]))(
  "the invariants hold for %s",
  async ([, scenario], { world, skip, expect }) => {
    const { role, isolation, formation, check, checkedBy, crash } = scenario;
    if (role === "reader") needsSandbox(skip);
    const { changedFiles, unaccountedFor, tasks } = await play(world, scenario);
    const landed = tasks.filter(({ hasLanded }) => hasLanded);
    const failing = tasks.filter(({ name }) => check === `fails for the ${name}`);

    expect.soft(unaccountedFor, "every task is accounted for").toEqual([]);

    if (role === "reader") {
      expect.soft(changedFiles, "read-only never writes").toEqual([]);
      if (!crash) {
        const tried = world.childRequests.some(({ last }) => /^tried$/m.test(last.text));
        expect.soft(tried, "the reader's command ran").toBe(true);
      }
      return;
    }

    if (formation === "race") {
      expect.soft(landed, "a race lands once").toHaveLength(1);
    } else {
      const lost = tasks.filter((task) => hasCompleted(task) && !task.hasLanded);
      expect.soft(names(lost), "completed work lands").toEqual([]);
    }

    expect.soft(names(failing.filter(hasCompleted)), "a failed check never completes").toEqual([]);
    if (checkedBy !== "verify") {
      const rejected = failing.filter(({ hasLanded }) => hasLanded);
      expect.soft(names(rejected), "a rejected or protected change never lands").toEqual([]);
    } else if (isolation === "worktree" || formation === "race") {
      const unchecked = failing.filter(({ hasLanded }) => hasLanded);
      expect.soft(names(unchecked), "a failed check never lands").toEqual([]);
    }
    if (check === "none" && formation !== "race") {
      expect.soft(names(landed), "unchecked, all work lands").toEqual(names(tasks));
    }
  },
);
