// What a child loads when it may itself delegate: both tools, bound by its task, and the bridge.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import bridge from "./child/bridge.ts";
import { Host } from "./host/host.ts";
import { register } from "./index.ts";
import { Session } from "./session/session.ts";

export default function nested(pi: ExtensionAPI): void {
  const session = new Session(new Host(pi));
  register(pi, session);
  bridge(pi, { inherit: (inheritance) => session.host.inherit(inheritance) });
}
