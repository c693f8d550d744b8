// What a failed request says about its provider.
import {
  type AssistantMessage,
  isContextOverflow,
  isRetryableAssistantError,
  type ProviderResponse,
} from "@earendil-works/pi-ai";

export interface Trouble {
  /** A `fault` may be the request's own doing, and an `outage` cannot be. */
  kind: "rateLimit" | "outage" | "fault" | "noCredit";
  /** How long the provider asks to be left alone. */
  retryAfterMs?: number;
}

const NO_CREDIT =
  /insufficient.(quota|credit|funds|balance)|credit balance|out of (budget|credit)|usage.?limit/i;
/** For providers that report no status, or that send the error in a stream. */
const RATE_LIMIT = /\b429\b|rate.?limit|too many requests|throttling|resource.?exhausted/i;
/** OpenAI's 429 for a request that is larger than a whole minute's allowance. */
const NEVER_FITS = /request too large/i;
/** Google words a rate limit as a spent quota, and names the wait only in its text. */
const WAIT_IN_TEXT = /retry in ([\d.]+)s/i;

function retryAfterMs(
  headers: ProviderResponse["headers"],
  text: string,
  now: number,
): number | undefined {
  const after = headers["retry-after"];
  const readings = [
    Number(headers["retry-after-ms"]),
    Number(after) * 1000,
    Date.parse(after ?? "") - now,
    Number(WAIT_IN_TEXT.exec(text)?.[1]) * 1000,
  ];
  return readings.find(Number.isFinite);
}

/** Undefined for a reply, and for an error that no wait would mend. */
export function troubleIn(
  message: AssistantMessage,
  response: ProviderResponse | undefined,
  now = Date.now(),
): Trouble | undefined {
  const { stopReason, errorMessage: text = "" } = message;
  if (stopReason !== "error" || NEVER_FITS.test(text)) return undefined;

  const { status = 0, headers = {} } = response ?? {};
  const wait = retryAfterMs(headers, text, now);
  const isPassing = isRetryableAssistantError(message);
  if (status === 402 || (!isPassing && NO_CREDIT.test(text))) return { kind: "noCredit" };
  if (status === 429 || (status < 400 && RATE_LIMIT.test(text))) {
    const isSpent = !isPassing && wait === undefined && /quota|billing|allowance/i.test(text);
    return isSpent ? { kind: "noCredit" } : { kind: "rateLimit", retryAfterMs: wait };
  }

  const isRefusal = status >= 400 && status < 500 && status !== 408;
  if (isRefusal || isContextOverflow(message) || !(isPassing || status > 501)) return undefined;
  return { kind: status === 0 || status > 501 ? "outage" : "fault", retryAfterMs: wait };
}
