// What differs between operating systems. No other file asks which one this is.
import { basename, join } from "node:path";

/**
 * Names a folder of stand-ins for the programs of macOS. With it, the paths for macOS are taken on
 * any system, which is how they are tested.
 */
export const STAND_INS_VARIABLE = "PI_DELEGATE_AS_MACOS";

export interface System {
  name: string;
  /** Where its processes are read. `/proc` also shows their limits, pipes and namespaces. */
  processes: "/proc" | "ps" | undefined;
  sandbox: "bubblewrap" | "sandbox-exec" | undefined;
  /** Its `cp`, `find` and `ioreg` are those of a Mac. */
  hasApplePrograms: boolean;
  /** It has process groups, signals and `/bin/sh`. */
  isUnix: boolean;
}

const UNIX = {
  processes: "ps",
  sandbox: undefined,
  hasApplePrograms: false,
  isUnix: true,
} as const;

const SYSTEMS: Partial<Record<NodeJS.Platform, System>> = {
  linux: { ...UNIX, name: "Linux", processes: "/proc", sandbox: "bubblewrap" },
  darwin: { ...UNIX, name: "macOS", sandbox: "sandbox-exec", hasApplePrograms: true },
  win32: { ...UNIX, name: "Windows", processes: undefined, isUnix: false },
};

export function system(): System {
  const platform = process.env[STAND_INS_VARIABLE] ? "darwin" : process.platform;
  return SYSTEMS[platform] ?? { ...UNIX, name: platform };
}

/** A program that comes with the system, by its full path: one of that name in PATH may take other flags. */
export function systemProgram(path: string): string {
  const standIns = process.env[STAND_INS_VARIABLE];
  return standIns ? join(standIns, basename(path)) : path;
}
