import { existsSync } from "node:fs";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { checkedCall } from "../../extensions/subagent/planning/checked-call.ts";
import {
  CALL_FIELDS,
  subagentParameters,
  TASK_FIELDS,
  taskItem,
} from "../../extensions/subagent/planning/request.ts";
import { ACTIONS, checkArguments } from "../../extensions/subagent/tools/actions.ts";
import { mendControlArguments } from "../../extensions/subagent/tools/control-arguments.ts";
import { subagentsParameters } from "../../extensions/subagent/tools/declarations.ts";
import { expect, test } from "../harness.ts";

const exactly = (fields) => Type.Object(fields, { additionalProperties: false });
const CALL = exactly({ ...CALL_FIELDS, tasks: Type.Optional(Type.Array(exactly(TASK_FIELDS))) });

test("the declarations point to help, which covers all that they leave out", async ({ world }) => {
  const pi = await world.local();
  const { text } = await pi.control("help");
  expect(world.parentRequests[0].body.tools.at(-1).function.description).toContain("help");
  expect(Buffer.byteLength(text)).toBeLessThan(6000);
  expect(text).toMatch(/^Models: .*scripted\/main/m);
  expect(existsSync(/^The manual: (.*)/m.exec(text)[1])).toBe(true);

  const undeclared = [
    ...Object.keys(CALL_FIELDS).filter((name) => !(name in subagentParameters.properties)),
    ...Object.keys(TASK_FIELDS).filter((name) => !(name in taskItem.properties)),
  ];
  for (const name of undeclared)
    expect(text).toMatch(new RegExp(`^- ${name} \\((?!undefined)\\w+\\): (?!undefined)`, "m"));
  for (const action of subagentsParameters.properties.action.enum)
    expect(text).toContain(`- ${action} (${ACTIONS[action].takes.join(", ")}): `);

  const examples = (tool) =>
    text.match(new RegExp(`(?<=: ${tool} )\\{.*`, "g")).map((call) => JSON.parse(call));
  for (const call of examples("subagent")) {
    expect([...Value.Errors(CALL, call)]).toEqual([]);
    expect(checkedCall(call)).toEqual(call);
  }
  for (const call of examples("subagents")) {
    expect(mendControlArguments(call)).toEqual(call);
    checkArguments(call);
  }
});
