// Starts the longest test files first, so that no core stands idle while the last one runs.
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Without times from an earlier run, vitest takes a short file for a quick one. These are not. */
const SHORT_BUT_SLOW = /\/(install|invariants|recipes|reload|changes-model\.unit)\.test\.ts$/;

export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      SHORT_BUT_SLOW.test(moduleId) ? 0 : 1;
    return (await super.sort(files)).toSorted((one, other) => rank(one) - rank(other));
  }
}
