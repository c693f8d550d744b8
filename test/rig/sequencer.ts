// Starts the longest test files first, so that no core stands idle while the last one runs.
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Without times from an earlier run, vitest takes a short file for a quick one. These are not. */
const SHORT_BUT_SLOW =
  /\/(install|invariants|recipes|reload|migration|evaluate|changes-model\.unit)\.test\.ts$/;

function rank({ moduleId }: TestSpecification): number {
  if (SHORT_BUT_SLOW.test(moduleId)) return 0;
  return moduleId.endsWith(".unit.test.ts") ? 2 : 1;
}

export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((one, other) => rank(one) - rank(other));
  }
}
