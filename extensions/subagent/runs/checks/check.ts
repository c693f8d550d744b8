import type { Order } from "../../drivers/driver.ts";
import type { Services, Work } from "../attempt.ts";

/** Why an answer is not yet a result. */
export interface Objection {
  /** What the child is told. */
  message: string;
  /** The run's error, if the objection stands. */
  error: string;
}

/** What a child has handed in. */
export interface Submission {
  work: Work;
  services: Services;
  /** What the child was given. A check that needs a process starts it in the same place. */
  order: Order;
  /** Its answer, in the parts in which it was given. */
  parts: string[];
  /** How many of the run's answers before it `verify` has checked. */
  checkedBefore: number;
}

/** Resolves to nothing if it has no objection. It stops the run for what no child could mend. */
export type Check = (
  submission: Submission,
) => Objection | undefined | Promise<Objection | undefined>;
