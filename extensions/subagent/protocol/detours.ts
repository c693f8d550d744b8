// Translates paths between the project and the checkouts that stand in for it.

import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Detour, rerouted } from "./child-config.ts";

/** Follows the links in as much of the path as exists. */
function withoutLinks(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  const above = dirname(path);
  return above === path ? path : join(withoutLinks(above), basename(path));
}

function throughDetour(path: string, { real, copy }: Detour): string {
  // A repository that holds the home folder holds the checkout too.
  const moved = (from: string): string => rerouted(rerouted(from, copy, real), real, copy);
  const direct = moved(path);
  const target = withoutLinks(direct);
  return moved(target) === target ? direct : moved(target);
}

/** Where a path of the real tree is in the innermost checkout, also one that gets there through a link. */
export function inCheckout(path: string, detours: Detour[]): string {
  return detours.reduce(throughDetour, inProject(path, detours));
}

export function inProject(path: string, detours: Detour[]): string {
  return detours.reduceRight((at, { real, copy }) => rerouted(at, copy, real), path);
}
