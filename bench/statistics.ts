// What a set of samples can be said to show.

export class Samples {
  readonly rows = new Set<string>();
  private readonly lists = new Map<string, number[]>();

  add(row: string, figure: string, value: number): void {
    this.rows.add(row);
    this.lists.set(`${row}: ${figure}`, [...this.of(row, figure), value]);
  }

  of(row: string, figure: string): number[] {
    return this.lists.get(`${row}: ${figure}`) ?? [];
  }
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (
    ((sorted[Math.floor((sorted.length - 1) / 2)] ?? Number.NaN) +
      (sorted[Math.floor(sorted.length / 2)] ?? Number.NaN)) /
    2
  );
}

/** Of samples that were taken in pairs, so that a slow minute hits both sides. */
export function ratios(ours: number[], theirs: number[]): number[] {
  return ours.map((value, index) => value / (theirs[index] ?? Number.NaN));
}

/**
 * Where the true median lies, with 95% confidence and for any distribution: each sample falls below
 * it as a coin falls heads. Undefined for fewer than six samples.
 */
export function medianInterval(values: number[]): [low: number, high: number] | undefined {
  const total = values.length;
  let chance = 2 ** -total;
  let tail = chance;
  let rank = 0;
  while (tail <= 0.025) {
    rank++;
    chance *= (total - rank + 1) / rank;
    tail += chance;
  }
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[rank - 1], sorted[total - rank]];
  return low === undefined || high === undefined ? undefined : [low, high];
}

/** A list holds samples of a figure that has noise. */
export type Target = [name: string, measured: number | number[], atMost: number];

export function verdict([, measured, atMost]: Target): string {
  const interval = Array.isArray(measured) ? medianInterval(measured) : [measured, measured];
  if (!interval) return "too few rounds";
  const [low = Number.NaN, high = Number.NaN] = interval;
  if (high <= atMost) return "met";
  return low <= atMost ? "within the noise" : "MISSED";
}
