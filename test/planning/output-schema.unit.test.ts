import { compileShape } from "../../extensions/subagent/planning/output-schema.ts";
import { expect, test } from "../harness.ts";

test("schemas that are broken or endless name the cause, and recursion that can end is fine", () => {
  const refusals = [
    ["{oops", /JSON/],
    ["[]", /must be an object/],
    [{ title: "string", files: ["string"] }, /"files" is no keyword.*any answer would fit/],
    [{ name: "report", schema: { type: "object" } }, /"name" is no keyword/],
    [{ $ref: "https://example.invalid/schema" }, /can't resolve reference/],
    [{ pattern: "(" }, /regular expression/],
    [{ $ref: "#" }, /without end/],
    [
      {
        properties: { a: { $ref: "#/$defs/a" } },
        $defs: { a: { anyOf: [{ $ref: "#/$defs/b" }] }, b: { $ref: "#/$defs/a" } },
      },
      /without end/,
    ],
    [{ type: "object", required: ["next"], properties: { next: { $ref: "#" } } }, /without end/],
    [{ description: "x".repeat(70_000) }, /limit of 64 KB/],
  ];
  for (const [schema, cause] of refusals) {
    expect(() =>
      compileShape(typeof schema === "string" ? schema : JSON.stringify(schema)),
    ).toThrow(cause);
  }

  const tree = {
    type: "object",
    required: ["kids"],
    properties: { kids: { type: "array", items: { $ref: "#" } } },
  };
  for (const $schema of [
    undefined,
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
  ]) {
    const { misfits } = compileShape(JSON.stringify({ $schema, ...tree }));
    expect([misfits({ kids: [{ kids: [] }] }), misfits({ kids: [{}] })]).toEqual([
      [],
      ["/kids/0 must have required property 'kids'"],
    ]);
  }
  expect(compileShape('{"type":"string","format":"date"}').misfits("soon")).toHaveLength(1);
});
