// Plays a scenario through real pi: one call with two tasks, each of which makes a file per round.
import { join } from "node:path";
import { isReview } from "../acceptance-kit.ts";
import { bash, calling, commitAll, gate, git, tool, until } from "../harness.ts";

const TASKS = ["first", "second"];
const ANSWER = "the answer";
const FOLLOW_UP = "once more";

function makeRepositories(world) {
  const other = join(world.root, "other");
  for (const root of [world.project, other]) {
    world.write(join(root, "sub/file"), "");
    commitAll(root);
  }
  return {
    project: world.project,
    subfolder: join(world.project, "sub"),
    "other repository": other,
  };
}

/** Matches the files of the task that is to fail, and none if the check passes. */
const failingFiles = ({ check }) => `${check.split(" ").at(-1)}.*`;

function checkFor(scenario) {
  const files = failingFiles(scenario);
  const values = { verify: `! ls ${files}`, protect: files, review: "reviewer" };
  return { [scenario.checkedBy]: values[scenario.checkedBy], retries: 0 };
}

function requestFor(scenario, cwd) {
  const { role, isolation, formation, background, check } = scenario;
  return {
    tasks: TASKS.map((task) => ({ agent: role, task })),
    ...(formation !== "parallel" && { [formation]: true }),
    // A race chooses its own isolation.
    ...(isolation === "worktree" && { isolation }),
    ...(check !== "none" && checkFor(scenario)),
    background,
    cwd,
  };
}

/** A reader tries each way to write that it has, in its own folder and in the project. */
function workFor({ role, nested, cwd }, folders, file, listed) {
  const places = role === "reader" ? [".", folders[cwd], folders.project] : ["."];
  const command = `touch ${places.map((place) => `'${place}/${file}'`).join(" ")}; echo tried`;
  const work = nested ? tool("subagent", { agent: "worker", task: `$ ${command}` }) : bash(command);
  if (role === "writer") return [work];

  const write = tool("write", { path: file, content: "" });
  if (!nested) return [write, work];
  const kept = /^- (\S+@\S+):/m.exec(listed)?.[1] ?? "none@listed";
  const list = tool("subagents", { action: "list" });
  return [list, tool("subagents", { action: "apply", target: kept }), write, work];
}

/** `beforeAnswer` is called once a task has done the work of its first round, and may hold it. */
function childScript(scenario, folders, beforeAnswer) {
  return async ({ messages, last, toolResults }) => {
    const task = messages[0].text;
    if (isReview({ messages }))
      return new RegExp(`b/(sub/)?${failingFiles(scenario)}`).test(task) ? "FAIL" : "PASS";
    if (task.startsWith("$ ")) return last.role === "tool" ? last.text : bash(task.slice(2));

    const name = TASKS.find((candidate) => task.includes(candidate));
    const prompt = messages.findLastIndex(({ role }) => role === "user");
    if (scenario.question && name === "first" && messages.length === 1)
      return tool("ask_parent", { question: "Shall I?" });

    const isFollowUp = messages[prompt].text.includes(FOLLOW_UP);
    const file = `${name}.${isFollowUp ? "follow-up" : "work"}`;
    const turn = messages.slice(prompt).filter(({ role }) => role === "assistant").length;
    const reply = workFor(scenario, folders, file, toolResults.join("\n"))[turn];
    if (reply) return reply;

    if (!isFollowUp) await beforeAnswer(name);
    return "Done.";
  };
}

/** All that the parent's conversation holds: its text, and the results of the rounds that ended. */
async function toldToParent(pi) {
  const { messages } = await pi.request("get_messages");
  const told = messages.filter(({ role }) => role === "toolResult" || role === "custom");
  return {
    text: told.map(({ content }) => JSON.stringify(content)).join("\n"),
    results: told
      .flatMap(({ details }) => details?.results ?? [])
      .filter(({ status }) => status !== "queued" && status !== "running"),
  };
}

function unaccounted(ids, { text, results }) {
  const isSkipped = (id) => new RegExp(`skipped[^\\\\\\n]*${id}\\b`, "i").test(text);
  return ids.filter((id) => !results.some((result) => result.id === id) && !isSkipped(id));
}

export async function play(world, scenario) {
  const { role, nested, formation, background, question, followUp, crash } = scenario;
  const folders = makeRepositories(world);
  const ids = TASKS.map((_task, index) => `${role}-${index + 1}`);
  // With a width of one, a crash finds the second task still queued.
  world.settings({ maxDepth: 2, maxParallel: crash ? 1 : 2, deliveryDebounceMs: 0 });
  world.roles([
    {
      name: role,
      description: "Works",
      readOnly: role === "reader",
      ...(nested && { allowAgents: ["worker"] }),
    },
  ]);

  // One task is held before its answer, so that the crash or the answer to the question meets it at work.
  const isPausedChain = formation === "chain" && question;
  const holds = !isPausedChain && (crash || (question && background));
  const held = question ? "second" : "first";
  const release = gate();
  let isHolding = false;
  world.child = childScript(scenario, folders, (name) => {
    if (!holds || name !== held) return undefined;
    isHolding = true;
    return release;
  });

  let pi = await world.start({ session: true });
  const list = () => pi.command("/subagents list");
  const firstAsks = async () => (await list()).includes(`${ids[0]} needs_input`);
  const nothingRuns = async () => !/ (queued|running) ·/.test(await list());

  if (role === "reader" && nested) {
    const tempting = { agent: "worker", task: "$ touch kept", isolation: "worktree", apply: false };
    await pi.delegate(tempting);
  }

  const call = await pi.begin(calling(["subagent", requestFor(scenario, folders[scenario.cwd])]));
  if (crash) {
    await until(async () => (isHolding || !holds) && (!question || (await firstAsks())));
    await pi.crash();
    await until(() => world.children().length === 0);
    release.open();
    pi = await world.start({ session: true, args: ["-c"] });
    await pi.prompt("Any news?");
  } else {
    const [{ text, results }] = await call();
    if (results.length === 0) throw new Error(`The call was refused: ${text}`);
    if (question && background) await until(firstAsks);
  }

  if (question) {
    await pi.idle();
    const from = pi.events.length;
    const answer = { action: "send", target: ids[0], message: ANSWER };
    const sent = await pi.begin(calling(["subagents", answer]));
    const hasEnded = new RegExp(`${ids[0]} (completed|failed|killed)`);
    const hasReturned = () =>
      pi.events.slice(from).some(({ type }) => type === "tool_execution_end");
    await until(async () => hasReturned() || hasEnded.test(await list()));
    release.open();
    await sent();
  }
  if (crash) {
    await until(async () => !/ running[ :]/.test(await list()));
    await pi.idle();
    await pi.call("subagents", { action: "resume", target: "job-1", background: false });
  }
  await until(nothingRuns);

  // A result is pushed a moment after its run has ended. If one never comes, the invariant names it.
  const missing = async () => unaccounted(ids, await toldToParent(pi));
  await until(async () => (await missing()).length === 0, 10_000).catch(() => {});
  const unaccountedFor = await missing();

  for (const id of followUp ? ids : []) {
    await pi.idle();
    await pi.control("send", id, FOLLOW_UP);
  }
  await until(nothingRuns);
  await pi.idle();

  const { results } = await toldToParent(pi);
  const changedFiles = [folders.project, folders["other repository"]].flatMap(
    (root) => git(root, "status", "--porcelain", "--ignored").match(/[^/ \n]+$/gm) ?? [],
  );
  return {
    changedFiles,
    unaccountedFor,
    tasks: TASKS.map((name, index) => ({
      name,
      rounds: results.filter(({ id }) => id === ids[index]),
      hasLanded: changedFiles.some((file) => file.startsWith(`${name}.`)),
    })),
  };
}
