// Fills in the roles that start from another.

import { dirname } from "node:path";
import { messageOf } from "../text/format.ts";
import { didYouMean, nameKey } from "../text/names.ts";
import { Refusal } from "../util/errors.ts";
import { problemAt } from "./files.ts";
import { resolveTyped } from "./paths.ts";
import type { Role, RoleEntry } from "./role.ts";

/** A path is relative to the file that names it. Anything else, such as npm:x, is pi's to resolve. */
export function extensionSource(source: string, base: string): string {
  return /^(\w{2,}:|git@)/.test(source) ? source : resolveTyped(base, source);
}

function onTopOf(base: Role, role: Role, given: string[]): Role {
  const own = Object.entries(role).filter(([field]) => given.includes(field));
  const extensions = base.extensions.map((source) => extensionSource(source, dirname(base.file)));
  const { name, file, isUnlisted } = role;
  const unused = [...(base.unused ?? []), ...(role.unused ?? [])];
  const cautions = [...(base.cautions ?? []), ...(role.cautions ?? [])];
  return {
    ...base,
    extensions,
    ...Object.fromEntries(own),
    name,
    file,
    isUnlisted,
    unused,
    cautions,
  };
}

/** `found` is in the order of its sources. Returns the entry that each name ends up with. */
export function resolveRoles(found: RoleEntry[]): Map<string, RoleEntry> {
  const latest = new Map(found.map((entry) => [nameKey(entry.name), entry]));

  const baseOf = (entry: RoleEntry, name: string): RoleEntry | undefined => {
    const key = nameKey(name);
    if (key !== nameKey(entry.name)) return latest.get(key);
    return found
      .slice(0, found.indexOf(entry))
      .findLast((earlier) => nameKey(earlier.name) === key);
  };

  /** The role with the fields that it inherits. Throws if a role that it extends cannot be used. */
  const filledIn = (entry: RoleEntry, trail: RoleEntry[]): Role => {
    const { role, given = [] } = entry;
    if (!role)
      throw new Refusal(
        `it extends "${entry.name}", which is ${entry.switchedOffIn ? "switched off" : "broken"}`,
      );
    if (trail.includes(entry))
      throw new Refusal(
        `extends goes in a circle: ${[...trail, entry].map(({ name }) => name).join(" → ")}`,
      );
    if (!role.extends) return role;

    const base = baseOf(entry, role.extends);
    if (base) return onTopOf(filledIn(base, [...trail, entry]), role, given);
    const others = [...latest.values()].filter((other) => other !== entry).map(({ name }) => name);
    throw new Refusal(
      `there is no role "${role.extends}" to extend${didYouMean(role.extends, others)}`,
    );
  };

  const resolved = (entry: RoleEntry): RoleEntry => {
    if (!entry.role?.extends) return entry;
    try {
      return { ...entry, role: filledIn(entry, []) };
    } catch (error) {
      return {
        name: entry.name,
        problems: [
          problemAt(entry.role.file, undefined, `role "${entry.name}": ${messageOf(error)}`),
        ],
      };
    }
  };
  return new Map([...latest].map(([key, entry]) => [key, resolved(entry)]));
}
