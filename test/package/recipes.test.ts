// Runs each recipe of the manual as it is written there.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openShop, shopWorker } from "../../scripts/shop.ts";
import { read } from "../changes-kit.ts";
import { bash, expect, never, statuses, test, tool } from "../harness.ts";
import { ROOT } from "../rig/world.ts";

const page = readFileSync(join(ROOT, "docs/recipes.md"), "utf8");
const [parallel, bestOfThree, survey, ...untested] = [
  ...page.matchAll(/^```\w+ recipe\n([\s\S]*?)^```$/gm),
].map((block) => block[1]);

test("parallel workers with a check", async ({ world }) => {
  openShop(world);
  world.child = shopWorker;
  const { results } = await (await world.start()).delegate(JSON.parse(parallel));
  expect(results).toMatchObject(
    [1, 2].map((attempts) => ({
      status: "completed",
      verify: { attempts },
      changes: { state: "applied" },
    })),
  );
  expect(read(world, "cart.js") + read(world, "tax.js")).toMatch(/amount < 1.*rate < 0/s);
  expect(untested).toEqual([]);
});

test("best of three", async ({ world }) => {
  openShop(world);
  world.write("tax.js", read(world, "tax.js").replace("1 + rate", "rate"));
  world.child = ({ messages, last }) => {
    const approach = ["smallest", "rewrite", "history"].find((word) =>
      messages[0].text.includes(word),
    );
    if (approach === "history" || last.text.startsWith("The check failed")) return never;
    if (last.role === "tool") return "Fixed.";
    return bash(`sed -i 's/(rate)/(${approach === "rewrite" ? "rate + 1" : "2 + rate"})/' tax.js`);
  };
  const outcome = await (await world.start()).delegate(JSON.parse(bestOfThree));
  expect([outcome.isError, statuses(outcome)]).toEqual([false, ["killed", "completed", "killed"]]);
  expect(read(world, "tax.js")).toContain("rate + 1");
});

test("a typed survey of many files", async ({ world }) => {
  for (let number = 10; number < 22; number++) world.write(`src/f${number}.js`, "");
  world.child = ({ last }) => {
    if (last.text.includes("f13")) return { status: 400, text: "content refused" };
    return tool("submit", { risk: last.text.includes("f17") ? "high" : "low", reason: "it is so" });
  };
  const { text } = await (await world.local({ args: ["--tools", "+codemode"] })).call("codemode", {
    code: survey,
  });
  expect(text).toMatch(/src\/f17\.js: it is so.*src\/f13\.js.*content refused/s);
  expect([text.includes("f12"), world.childRequests.length]).toEqual([false, 12]);
});
