// Runs each recipe of the manual as it is written there.
import { openShop, shopWorker } from "../../scripts/shop.ts";
import { isJudging, isReview } from "../acceptance-kit.ts";
import { read } from "../changes-kit.ts";
import { bash, expect, test, tool } from "../harness.ts";
import { examples } from "./pages.ts";

test("land a checked change", async ({ world }) => {
  const [checkedChange, , ...untested] = examples("json recipe");
  openShop(world);
  world.child = (request) => (isReview(request) ? "PASS" : shopWorker(request));
  const { results } = await (await world.local()).delegate(JSON.parse(checkedChange));
  expect(results).toMatchObject(
    [1, 2].map((attempts) => ({
      status: "completed",
      verify: { attempts },
      review: { verdict: "PASS", attempts: 1 },
      changes: { state: "applied" },
    })),
  );
  expect(read(world, "cart.js") + read(world, "tax.js")).toMatch(/amount < 1.*rate < 0/s);
  expect(untested).toEqual([]);
});

test("pick the best of three, and then overrule the judge", async ({ world }) => {
  const fixes = { smallest: "1 + rate", rewrite: "rate + 1", history: "1.0 + rate" };
  openShop(world);
  world.write("tax.js", read(world, "tax.js").replace("1 + rate", "rate"));
  world.child = (request) => {
    if (isJudging(request)) return "worker-2 is the clearest.";
    if (request.last.role === "tool") return "Fixed.";
    const approach = Object.keys(fixes).find((word) => request.messages[0].text.includes(word));
    return bash(`sed -i 's/(rate)/(${fixes[approach]})/' tax.js`);
  };
  const pi = await world.local();
  const { results } = await pi.delegate(JSON.parse(examples("json recipe")[1]));
  expect(results).toMatchObject(
    ["kept", "applied", "kept"].map((state) => ({ status: "completed", changes: { state } })),
  );
  expect(read(world, "tax.js")).toContain(fixes.rewrite);

  await pi.command("/subagents undo worker-2");
  await pi.command("/subagents apply worker-3");
  expect(read(world, "tax.js")).toContain(fixes.history);
});

test("a typed survey of many files", async ({ world }) => {
  for (let number = 10; number < 22; number++) world.write(`src/f${number}.js`, "");
  world.child = ({ last }) => {
    if (last.text.includes("f13")) return { status: 400, text: "content refused" };
    return tool("submit", { risk: last.text.includes("f17") ? "high" : "low", reason: "it is so" });
  };
  const { text } = await (await world.local({ args: ["--tools", "+codemode"] })).call("codemode", {
    code: examples("js recipe")[0],
  });
  expect(text).toMatch(/src\/f17\.js: it is so.*src\/f13\.js.*content refused/s);
  expect([text.includes("f12"), world.childRequests.length]).toEqual([false, 12]);
});
