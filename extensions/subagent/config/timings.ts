/** The waits that users cannot set. Tests pass in shorter ones. */
export const TIMINGS = {
  /** Between SIGTERM and SIGKILL. */
  graceMs: 5000,
  /** Lets the parent send its next request before a finished child's exit competes for the processor. */
  reapDelayMs: 150,
  /** How long a process that has ended its run waits for another, while the parent is at work. */
  lingerMs: 10_000,
  /** How long such a process gets to start afresh, before a new one takes its place. */
  renewWaitMs: 5000,
  /** No child is prestarted for a turn that ends sooner than this. */
  silenceMs: 150,
  /** How long runs outlast a `/reload` that does not bring this extension back. */
  reloadWaitMs: 30_000,
  /** How long an outside agent gets to cancel its turn. On another machine, nothing else stops it. */
  cancelWaitMs: 1000,
  /** How long the first check of a session waits for other runs that could share it. */
  gatherMs: 1000,
  /** How long either side of a remote check goes on without a word from the other. */
  silenceLimitMs: 60_000,
  /** The pause before a remote check's second try. The third waits twice as long. */
  reconnectMs: 2000,
  /** How long a sandbox gets to show that it works. */
  probeMs: 10_000,
  /** The first wait for a provider that names none. It doubles with each failure. */
  firstBackoffMs: 1000,
  longestBackoffMs: 30_000,
  /** A longer `Retry-After` is cut to this. */
  longestRetryAfterMs: 120_000,
  /** A provider that has answered nobody for this long counts as down. */
  providerDownMs: 300_000,
};

export type Timings = typeof TIMINGS;

/** Every loop of a run is bounded by this. */
export const MAX_RETRIES = 20;

export const DAY_MS = 86_400_000;
