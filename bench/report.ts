// Figures as Markdown tables.
import { median, medianInterval, type Target, verdict } from "./statistics.ts";

/** Empty for a figure that a contender does not have. */
export function whole(value: number, unit: string): string {
  return Number.isNaN(value) ? "" : `${Math.round(value).toLocaleString("en")} ${unit}`;
}

export function printTable(head: string[], rows: string[][]): void {
  for (const row of [head, head.map(() => "---"), ...rows]) console.log(`| ${row.join(" | ")} |`);
}

export function printTargets(targets: Target[]): void {
  const shown = (value: number): string => String(Number(value.toFixed(value < 10 ? 2 : 1)));
  console.log();
  printTable(
    ["Target", "Measured", "95% interval", "At most", ""],
    targets.map((target) => {
      const [name, measured, atMost] = target;
      const samples = [measured].flat();
      const interval = medianInterval(samples)?.map(shown).join(" to ") ?? "";
      return [name, shown(median(samples)), interval, shown(atMost), verdict(target)];
    }),
  );
}
