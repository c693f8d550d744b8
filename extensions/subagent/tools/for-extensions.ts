// The `subagent` call, for another extension on pi's event bus.

import { randomUUID } from "node:crypto";
import { delegate } from "../actions/delegate.ts";
import type { Engine } from "../engine/engine.ts";
import { checkedCall } from "../planning/checked-call.ts";
import type { RunResult } from "../protocol/result.ts";

export async function serveExtension(engine: Engine, request: unknown): Promise<RunResult[]> {
  const caller = { id: randomUUID(), isExtension: true };
  return (await delegate(engine, checkedCall(request), caller)).results;
}
