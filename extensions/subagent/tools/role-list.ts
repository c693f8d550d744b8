// The roles as the model sees them. Loaded with the first prompt, ahead of everything that runs children.
import { type Catalog, loadCatalog, usableRoles } from "../config/catalog.ts";
import type { Parent } from "../config/parent.ts";
import type { Role } from "../config/role.ts";
import { isExplicitlyTrusted } from "../config/trust.ts";
import { firstBytes, oneLine } from "../text/format.ts";

const MAX_LIST_BYTES = 4500;
const MORE = 'This list is shortened. The subagents tool with action "roles" describes them all.';

export function catalogFor(parent: Parent): Catalog {
  return loadCatalog(parent.ctx.cwd, () => isExplicitlyTrusted(parent));
}

export function roleLines(roles: Role[], descriptionLength: number): string {
  return roles
    .map(({ name, description }) => (description ? `${name}: ${oneLine(description, descriptionLength)}` : name))
    .join("\n");
}

/** Depends on the role files alone, so that it is the same from turn to turn and prompt caches hold. */
export function roleList(parent: Parent): string {
  const roles = usableRoles(catalogFor(parent));
  const names = roles.map(({ name }) => name).join(", ");
  const fits = (list: string): boolean => Buffer.byteLength(JSON.stringify(list)) <= MAX_LIST_BYTES;
  const full = roleLines(roles, 300);
  if (fits(full)) return `Roles:\n${full || "none"}`;
  const short =
    [roleLines(roles, 80), names].find(fits) ?? firstBytes(names, MAX_LIST_BYTES).replace(/, [^,]*$/, ", …");
  return `Roles:\n${short}\n${MORE}`;
}
