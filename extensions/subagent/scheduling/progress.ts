import type { Supervisor } from "./supervisor.ts";

const REFRESH_MS = 200;
const CLOCK_MS = 1000;

/** Calls `refresh` at most five times a second as runs change, and each second for the clock. Returns its off switch. */
export function onProgress(supervisor: Supervisor, refresh: () => void): () => void {
  let nextAt = 0;
  const unobserve = supervisor.observe(() => {
    nextAt = 0;
  });
  const timer = setInterval(() => {
    if (Date.now() < nextAt) return;
    nextAt = Date.now() + CLOCK_MS - REFRESH_MS / 2;
    refresh();
  }, REFRESH_MS).unref();
  return () => {
    unobserve();
    clearInterval(timer);
  };
}
