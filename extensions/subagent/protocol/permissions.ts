// What a run, or a pi that starts runs, may do to the user's files. Reading is never restricted,
// and the tools that a run may call are in its `ToolPolicy`.

/** Where writes may have a lasting effect, from the narrowest to the widest. */
const WRITE_SCOPES = ["nowhere", "checkout", "anywhere"] as const;

export interface Permissions {
  /** `checkout`: it works in a copy of the working tree, which is its own or an ancestor's. */
  readonly writeScope: (typeof WRITE_SCOPES)[number];
  /** It has a tool that can change files on this machine, or can delegate to a role that has. */
  readonly hasWritingTools: boolean;
  /** Where no sandbox can enforce `writeScope`, it must be refused rather than run with a note. */
  readonly requiresSandbox: boolean;
  /** The folders that it and its ancestors work in. The sandbox of a read-only run protects them. */
  readonly guardedFolders: readonly string[];
}

/** The permissions of the user's own pi. */
export const UNRESTRICTED: Permissions = {
  writeScope: "anywhere",
  hasWritingTools: true,
  requiresSandbox: false,
  guardedFolders: [],
};

/** Allows only what both allow, so that a run's permissions are never wider than its caller's. */
export function narrow(caller: Permissions, own: Permissions): Permissions {
  const isNarrower = WRITE_SCOPES.indexOf(own.writeScope) < WRITE_SCOPES.indexOf(caller.writeScope);
  return {
    writeScope: isNarrower ? own.writeScope : caller.writeScope,
    hasWritingTools: caller.hasWritingTools && own.hasWritingTools,
    requiresSandbox: caller.requiresSandbox || own.requiresSandbox,
    guardedFolders: [...new Set([...caller.guardedFolders, ...own.guardedFolders])],
  };
}

export function isReadOnly({ writeScope }: Permissions): boolean {
  return writeScope === "nowhere";
}

/** Whether it is both allowed and able to change files. */
export function canWrite(permissions: Permissions): boolean {
  return !isReadOnly(permissions) && permissions.hasWritingTools;
}

/**
 * Why it may not apply, undo or discard stored changes, if it may not. Changes are its own if one
 * of its runs made them, or if they were made in its checkout.
 */
export function objectionToLanding(
  permissions: Permissions,
  { areOwn }: { areOwn: boolean },
): string | undefined {
  if (isReadOnly(permissions)) return "you are read-only";
  if (permissions.writeScope === "checkout" && !areOwn)
    return "you are isolated, and they were made outside your checkout";
  return undefined;
}
