// When a provider may be sent a request, and when to give up on it. It has no clock of its own.
import type { Timings } from "../config/timings.ts";
import type { Trouble } from "./trouble.ts";

export type PaceTimings = Pick<
  Timings,
  "firstBackoffMs" | "longestBackoffMs" | "longestRetryAfterMs" | "providerDownMs"
>;

/** How long one run bears each kind of trouble, while the provider answers nobody. */
export type Endurance = Record<Trouble["kind"], number>;

/** One run's troubles since its last reply. */
interface Streak {
  since: number;
  failures: number;
  notBefore: number;
}

export type Turn =
  | { kind: "go" }
  /** It is to ask again then, or when another request ends. */
  | { kind: "wait"; until: number }
  | { kind: "down" };

/** After a failure. `own`: the provider is not known to be at fault, so the error is the run's. */
export type Course = "retry" | "down" | "own";

/** The pace of one provider, shared by all runs. Each is known by an object of its own. */
export class Pace {
  private inFlight = 0;
  /** Halved at a rate limit, and raised by one for each round of replies. */
  private allowed = Number.POSITIVE_INFINITY;
  private closedUntil = Number.NEGATIVE_INFINITY;
  private lastCutAt = Number.NEGATIVE_INFINITY;
  private cutsInARow = 0;
  private lastReply = { sentAt: Number.NEGATIVE_INFINITY, at: Number.NEGATIVE_INFINITY };
  private runsFailedSinceReply = 0;
  private readonly streaks = new WeakMap<object, Streak>();

  constructor(private readonly timings: PaceTimings) {}

  /** After `go`, one of `replied`, `failed` and `dropped` must follow. */
  ask(run: object, endurance: Endurance, now: number): Turn {
    if (now - this.closedUntil > this.timings.providerDownMs)
      this.allowed = Number.POSITIVE_INFINITY;

    if (now < this.closedUntil) {
      const deadline = this.silentSince(this.streakOf(run, now)) + endurance.rateLimit;
      if (now >= deadline) return { kind: "down" };
      return { kind: "wait", until: Math.min(this.closedUntil, deadline) };
    }
    const notBefore = this.streaks.get(run)?.notBefore ?? now;
    if (now < notBefore) return { kind: "wait", until: notBefore };
    if (this.inFlight + 1 > this.allowed) return { kind: "wait", until: Number.POSITIVE_INFINITY };

    this.inFlight++;
    return { kind: "go" };
  }

  replied(run: object, sentAt: number, now: number): void {
    this.inFlight--;
    this.streaks.delete(run);
    this.runsFailedSinceReply = 0;
    this.lastReply = { sentAt: Math.max(sentAt, this.lastReply.sentAt), at: now };
    // A request from before the last cut says nothing about the pace since.
    if (sentAt <= this.lastCutAt) return;
    this.cutsInARow = 0;
    this.allowed += 1 / this.allowed;
  }

  /** The request was stopped, or failed in a way that says nothing about the provider. */
  dropped(): void {
    this.inFlight--;
  }

  failed(run: object, trouble: Trouble, endurance: Endurance, sentAt: number, now: number): Course {
    const { kind } = trouble;
    if (kind === "rateLimit") this.slowDown(trouble, sentAt, now);
    this.inFlight--;

    const streak = this.streakOf(run, now);
    if (streak.failures++ === 0) this.runsFailedSinceReply++;
    const servesOthers = streak.failures > 1 && this.lastReply.sentAt > streak.since;
    if (servesOthers && (kind === "fault" || kind === "outage")) return "own";

    const deadline = this.silentSince(streak) + endurance[kind];
    if (now >= deadline) return kind === "fault" && this.runsFailedSinceReply < 2 ? "own" : "down";
    // After a rate limit, all runs wait alike.
    if (kind !== "rateLimit")
      streak.notBefore = Math.min(now + this.pause(trouble, streak.failures), deadline);
    return "retry";
  }

  private slowDown(trouble: Trouble, sentAt: number, now: number): void {
    // Requests that were under way together are refused together, which is one piece of news.
    if (sentAt > this.lastCutAt) {
      this.allowed = Math.max(1, Math.floor(Math.min(this.allowed, this.inFlight) / 2));
      this.lastCutAt = now;
      this.cutsInARow++;
    }
    this.closedUntil = Math.max(this.closedUntil, now + this.pause(trouble, this.cutsInARow));
  }

  private pause({ retryAfterMs }: Trouble, failures: number): number {
    const { firstBackoffMs, longestBackoffMs, longestRetryAfterMs } = this.timings;
    if (retryAfterMs === undefined)
      return Math.min(firstBackoffMs * 2 ** Math.max(0, failures - 1), longestBackoffMs);
    return Math.min(Math.max(retryAfterMs, firstBackoffMs), longestRetryAfterMs);
  }

  private streakOf(run: object, now: number): Streak {
    const streak = this.streaks.get(run) ?? { since: now, failures: 0, notBefore: now };
    this.streaks.set(run, streak);
    return streak;
  }

  private silentSince({ since }: Streak): number {
    return Math.max(since, this.lastReply.at);
  }
}
