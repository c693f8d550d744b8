// As timed-entry.ts, but from the bundle.
import { createRequire } from "node:module";
import * as ai from "@earendil-works/pi-ai";
import * as codingAgent from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import * as typebox from "typebox";
import { BUNDLE } from "./bundle-path.ts";

/** Only pi's loader has the copies that pi itself uses. */
const FROM_PI: Record<string, unknown> = {
  "@earendil-works/pi-ai": ai,
  "@earendil-works/pi-coding-agent": codingAgent,
  "@earendil-works/pi-tui": tui,
  typebox,
};

const load = createRequire(import.meta.url);
const bundled = load(BUNDLE)({}, (name: string) =>
  /^(@earendil-works|typebox)/.test(name) ? FROM_PI[name] : load(name),
);

export default function bundledEntry(pi: codingAgent.ExtensionAPI): void {
  bundled.default(pi, { timings: JSON.parse(process.env.PI_WORLD_TIMINGS ?? "{}") });
}
