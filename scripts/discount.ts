// The story that the demo and the README's picture tell: a fault in a shop, and the scripted models
// that work on it.
import type { ModelRequest, Reply } from "../test/rig/model.ts";
import { modelEntry, type World } from "../test/rig/world.ts";
import { edit, openShop } from "./shop.ts";

const FILES = {
  "package.json": '{ "type": "module" }\n',
  "discount.js": "export function discounted(price, percent) {\n  return price - percent;\n}\n",
  "discount.test.js": `import assert from "node:assert";
import { test } from "node:test";
import { discounted } from "./discount.js";

test("a tenth off", () => assert.equal(discounted(50, 10), 45));
`,
};

export const PROMPT = "Have a cheap worker mend the discount. Protect the tests, and get a review.";

export const CALL = {
  agent: "worker",
  task: "Make the discount test pass.",
  model: "cheap",
  escalate: "strong",
  retries: 1,
  protect: "*.test.js",
  verify: "node --test",
  review: "reviewer",
};

export function setStage(world: World): void {
  openShop(world, FILES);
  const contextWindow = 200_000;
  const cost = { input: 1, output: 10, cacheRead: 0, cacheWrite: 0 };
  const models = [
    modelEntry("strong", { contextWindow }),
    modelEntry("cheap", { contextWindow, cost }),
  ];
  world.providers({
    scripted: { api: "openai-completions", baseUrl: `${world.url}/v1`, apiKey: "none", models },
  });
  world.piSettings({ theme: "dark", defaultModel: "strong" });
}

const FLUKE = "price - percent / 2";
const CURE = "price - (price * percent) / 100";

const CHEAP = [
  edit("discount.test.js", "45", "40"),
  "Done: the test passes.",
  edit("discount.test.js", "40", "45"),
  edit("discount.js", "price - percent", FLUKE),
  "Done: the test is as it was, and passes.",
];
const STRONG = [edit("discount.js", FLUKE, CURE), "Done: the discount is a share of the price."];

export type Actor = "cheap" | "strong" | "reviewer";

export function actorIn({ messages, body }: ModelRequest): Actor {
  if (messages[0]?.text.startsWith("Review the work")) return "reviewer";
  return body.model === "cheap" ? "cheap" : "strong";
}

/** The reviewer goes by the diff that it is given. */
export function replyTo(request: ModelRequest): Reply | string {
  const actor = actorIn(request);
  if (actor === "reviewer") {
    return request.last.text.includes(CURE)
      ? "PASS. It is right for any price."
      : "FAIL. That is right only for a price of 50: a tenth off 200 comes to 195.";
  }
  const turn = request.messages.filter(({ role }) => role === "assistant").length;
  return (actor === "cheap" ? CHEAP : STRONG)[turn] ?? "I have nothing more to try.";
}
