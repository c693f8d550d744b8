import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
export function warmUp(_ctx: ExtensionContext, _model: Model<Api>, _signal: AbortSignal): void {}
