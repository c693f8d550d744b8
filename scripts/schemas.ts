// npm run schemas: writes the JSON Schemas that editors use, from the schemas that pi-delegate uses.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { roleSchema } from "../extensions/subagent/config/role.ts";
import { settingsSchema } from "../extensions/subagent/config/settings.ts";
import { JOB_FILE_FIELDS, TASK_FIELDS } from "../extensions/subagent/planning/request.ts";

const { model } = roleSchema.shape;
const modelOrList = z
  .union([model.unwrap(), z.array(z.string())])
  .optional()
  .describe(model.description ?? "");

const SCHEMAS = {
  agents: z
    .array(roleSchema.extend({ model: modelOrList }).strict())
    .meta({ title: "pi-delegate roles" }),
  settings: settingsSchema
    .extend({ $schema: z.string().optional() })
    .strict()
    .meta({ title: "pi-delegate settings" }),
};

const folder = process.argv[2] ?? join(import.meta.dirname, "../schemas");
function write(name: string, schema: object): void {
  writeFileSync(join(folder, `${name}.schema.json`), `${JSON.stringify(schema, null, 2)}\n`);
}

for (const [name, schema] of Object.entries(SCHEMAS)) {
  const json = z.toJSONSchema(schema, {
    io: "input",
    target: "draft-7",
    override: ({ zodSchema, jsonSchema }) => {
      // Editors differ on Unicode classes in patterns.
      delete jsonSchema.pattern;
      // zod leaves out the default of a field that converts its input.
      if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
    },
  });
  write(name, json);
}

/** In a file, a list of one text may be that text, and a schema need not be in a string. */
function asTyped(fields: Record<string, object>, more: object = {}): object {
  const properties = Object.entries(fields).map(([name, field]) => {
    const isTexts = name !== "each" && Reflect.get(field, "items")?.type === "string";
    if (name === "outputSchema") return [name, { ...field, type: ["string", "object"] }];
    return [name, isTexts ? { ...field, type: ["array", "string"] } : field];
  });
  return {
    type: "object",
    properties: { ...Object.fromEntries(properties), ...more },
    additionalProperties: false,
  };
}

const task = { ...asTyped(TASK_FIELDS), required: ["agent", "task"] };
write("job", {
  $schema: "http://json-schema.org/draft-07/schema#",
  title: "pi-delegate job",
  ...asTyped(JOB_FILE_FIELDS, {
    $schema: { type: "string" },
    tasks: { ...JOB_FILE_FIELDS.tasks, items: task },
  }),
});
