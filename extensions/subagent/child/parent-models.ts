// Stands in for pi's model runtime. Only the calls of providers and routers go to the parent. When
// to route, retry and compact is still decided by this pi, so a child behaves as any pi does.
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ModelService } from "../pi-internals/model-runtime.ts";
import type { ToParent } from "../protocol/requests.ts";
import type { ModelCall } from "../protocol/world.ts";
import { relayTo } from "./relay.ts";

/** pi keeps a prompt cache warm with requests for one token. Nothing waits for them. */
const warmsCache = ({ options }: ModelCall): boolean => options.maxTokens === 1;

const nameOf = ({ provider, id }: ModelCall["model"]): string => `${provider}/${id}`;

export function parentModels(parent: ToParent, lastAnswered: Model<Api> | undefined): ModelService {
  /** The real models behind a virtual one. pi compacts by their limits. */
  const routed = new Map<string, Model<Api>>(
    lastAnswered && [[nameOf(lastAnswered), lastAnswered]],
  );
  /** A router hears of the first failure, and may pick another model. The retry is waited for. */
  let mayReroute = false;

  return {
    streamSimple: relayTo((call, exchange) =>
      parent.request(
        "callModel",
        { ...call, hasAlternative: mayReroute || warmsCache(call) },
        exchange,
      ),
    ),

    async resolveModel({ provider, id }, messages, { signal, ...request }) {
      const call = { ...request, model: { provider, id }, messages };
      const route = await parent.request("routeModel", call, { signal });
      routed.set(nameOf(route.model), route.model);
      mayReroute = request.reason === "user" || request.reason === "continuation";
      return route;
    },

    getPhysicalModel: (provider, id) => routed.get(nameOf({ provider, id })),
  };
}
