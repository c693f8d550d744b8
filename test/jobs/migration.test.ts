import { test } from "../harness.ts";
import { migrate } from "./migration.ts";

test("the migration recipe: a pilot, a crash, a resume and a stronger model end in a branch", {
  timeout: 600_000,
}, async ({ world }) => {
  await migrate(world);
});
