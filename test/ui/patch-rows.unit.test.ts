import { expect, test } from "vitest";
import { rowsOf } from "../../extensions/subagent/ui/patch-rows.ts";

test("a patch gives each file's true name, however git writes it", () => {
  const patch = String.raw`diff --git a/x b/y b/x b/y
@@ -1 +1 @@
+rename to nowhere
diff --git "a/tab\t\033\\\"" "b/tab\t\033\\\""
diff --git a/old b/name "b/new\nname"
rename from old b/name
rename to "new\nname"
`;
  expect(rowsOf(patch).files).toEqual([
    { name: "x b/y", row: 0 },
    { name: 'tab\t\x1b\\"', row: 4 },
    { name: "new\nname", oldName: "old b/name", row: 6 },
  ]);
});
