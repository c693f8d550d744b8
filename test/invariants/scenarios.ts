// Combinations of features, as plain values.
import { seededRandom } from "../rig/random.ts";

/** Each of a scenario's dimensions, with its values. The first value is the plain one. */
const DIMENSIONS = {
  role: ["writer", "reader"],
  isolation: ["none", "worktree"],
  cwd: ["project", "subfolder", "other repository"],
  /** The role hands its work on to a worker. */
  nested: [false, true],
  formation: ["parallel", "race", "chain"],
  background: [false, true],
  check: ["none", "passes", "fails for the first", "fails for the second"],
  /** What stops the task that `check` fails for: a command, a protected path or a reviewer. */
  checkedBy: ["verify", "protect", "review"],
  /** The first task asks before it works, and is answered. */
  question: [false, true],
  /** At the end, each run gets one more round. */
  followUp: [false, true],
  /** pi is killed in the middle of the call, and its session and its job are resumed. */
  crash: [false, true],
};

const entries = Object.entries(DIMENSIONS);
const PLAIN = Object.fromEntries(entries.map(([name, [value]]) => [name, value]));

/** The combinations that come closest to breaking an invariant run with every seed. */
const HARDEST = [
  { role: "reader", nested: true },
  { role: "reader", isolation: "worktree", cwd: "other repository" },
  { formation: "race", background: true, question: true },
  { crash: true },
  { isolation: "worktree", check: "fails for the first", followUp: true },
  { check: "fails for the first", checkedBy: "protect", nested: true },
  { check: "fails for the first", checkedBy: "review", formation: "race", followUp: true },
];

const random = seededRandom(Number(process.env.PI_DELEGATE_TEST_SEED ?? 1));
const amount = Number(process.env.PI_DELEGATE_TEST_SCENARIOS ?? 1);
const anyScenario = () =>
  Object.fromEntries(entries.map(([name, values]) => [name, random.pick(values)]));

export const SCENARIOS = [
  ...HARDEST.map((scenario) => ({ ...PLAIN, ...scenario })),
  ...Array.from({ length: amount }, anyScenario),
];

/** Names what sets a scenario apart from the plain one. */
export function titleOf(scenario) {
  return Object.entries(scenario)
    .filter(([name, value]) => name === "role" || value !== PLAIN[name])
    .map(([name, value]) => (value === true ? name : `${name}: ${value}`))
    .join(", ");
}
