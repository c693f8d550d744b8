// The roles as the model sees them.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { loadCatalog, type RoleScope, usableRoles } from "../config/catalog.ts";
import { PACKAGE_DIR } from "../config/paths.ts";
import type { Role } from "../config/role.ts";
import type { RoleList } from "../config/role-list-cache.ts";
import { firstBytes, oneLine } from "../text/format.ts";

type Listed = Pick<Role, "name" | "description">;

const MAX_LIST_BYTES = 4500;
const MORE = 'This list is shortened. The subagents tool with action "roles" describes them all.';

/** The cached list is stale once the code in these folders has been updated. */
const CODE = ["config", "config/dialects", "tools"].map((folder) =>
  join(PACKAGE_DIR, "extensions", "subagent", folder),
);

export function roleLines(roles: Listed[], most: number): string {
  return roles
    .map(({ name, description }) => (description ? `${name}: ${oneLine(description, most)}` : name))
    .join("\n");
}

/** Depends on the roles alone, so that it is the same from turn to turn and prompt caches hold. */
function describeRoles(roles: Listed[]): string {
  const names = roles.map(({ name }) => name).join(", ");
  const fits = (list: string): boolean => Buffer.byteLength(JSON.stringify(list)) <= MAX_LIST_BYTES;
  const full = roleLines(roles, 300);
  if (fits(full)) return `Roles:\n${full || "none"}`;
  const short =
    [roleLines(roles, 80), names].find(fits) ??
    firstBytes(names, MAX_LIST_BYTES).replace(/[^,]*$/, " …");
  return `Roles:\n${short}\n${MORE}`;
}

function withEntries(place: string): string[] {
  try {
    return [place, ...readdirSync(place).map((name) => join(place, name))];
  } catch {
    return [place];
  }
}

export function roleList(scope: RoleScope): RoleList {
  const catalog = loadCatalog(scope);
  const paths = new Set([...catalog.paths, ...CODE]);
  return { text: describeRoles(usableRoles(catalog)), madeFrom: [...paths].flatMap(withEntries) };
}
