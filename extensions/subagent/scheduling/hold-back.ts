// What becomes of the tasks that come after one that did not complete.

import type { Ledger } from "../delivery/ledger.ts";
import type { Job } from "../jobs/job.ts";
import { note } from "../protocol/notes.ts";
import type { Run } from "../runs/run.ts";
import { listSome } from "../text/format.ts";
import type { Supervisor } from "./supervisor.ts";

interface Waiting {
  index: number;
  run: Run;
}

const asks = ({ record }: Run): boolean => record.status === "needs_input";

/** For each task, the ended run that it waits for in vain. A failure counts before a question. */
function obstacles(job: Job): (index: number) => Run | undefined {
  const known = new Map<number, Run | undefined>();
  const obstacleTo = (index: number): Run | undefined => {
    if (known.has(index)) return known.get(index);
    const found = job.blockersOf(index).flatMap((place) => {
      const run = job.runOf(place);
      return (run && !run.live ? run : obstacleTo(place)) ?? [];
    });
    known.set(index, found.find((run) => !asks(run)) ?? found[0]);
    return known.get(index);
  };
  return obstacleTo;
}

function courseNote(job: Job, held: Waiting[], mayGoOn: boolean): string {
  const { chain } = job.request;
  const names = held.map(({ index, run: { record } }) => {
    const name = chain ? `step ${index + 1}` : record.label;
    return name ? `${name} (${record.id})` : record.id;
  });
  const [pauses, stops] = chain
    ? [
        "The chain pauses here. After the answer, it goes on with",
        "The chain stopped here. Skipped:",
      ]
    : ["After the answer, the job goes on with", "Skipped, as they come after it:"];
  return `${mayGoOn ? pauses : stops} ${listSome(names, 20)}.`;
}

/** Skips the tasks behind a failure. Returns the others, which may go on later. */
export function holdBack<Task extends Waiting>(
  job: Job,
  waiting: Task[],
  { supervisor, ledger }: { supervisor: Supervisor; ledger: Ledger },
): Task[] {
  const obstacleTo = obstacles(job);
  const byObstacle = Map.groupBy(waiting, ({ index }) => obstacleTo(index));

  return [...byObstacle].flatMap(([obstacle, held]) => {
    obstacle?.note(note("course", courseNote(job, held, asks(obstacle))));
    if (!obstacle || asks(obstacle)) return held;

    for (const { run } of held) {
      // A run that is still queued ends at once.
      void supervisor.stop(run, `Skipped, because ${obstacle.record.id} did not complete.`);
      ledger.settle(run, "skipped");
    }
    return [];
  });
}
