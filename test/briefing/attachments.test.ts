import { readFileSync } from "node:fs";
import { expect, steps, test, tool } from "../harness.ts";

test("attachments reach the child as files, and bad ones are refused", async ({ world }) => {
  const bytes = Buffer.from([0, 255, 254, 10]);
  const paths = ({ messages }) => messages[0].text.match(/^\/.*$/gm);
  world.child = (request) => steps(tool("read", { path: paths(request)[0] }))(request);
  const pi = await world.local();
  const attach = (...attachments) => pi.delegate({ agent: "scout", task: "look", attachments });
  const good = await attach(
    { name: "日本 語.txt", content: "héllo" },
    { name: "raw.bin", content: bytes.toString("base64"), encoding: "base64" },
    { name: "empty", content: "" },
  );
  expect(good.text).toContain("tools said: héllo");
  expect(
    paths(world.childRequests[0])
      .slice(1)
      .map((path) => readFileSync(path)),
  ).toEqual([bytes, Buffer.alloc(0)]);

  expect((await attach({ name: "a", content: "no*base64", encoding: "base64" })).text).toContain(
    "not valid base64",
  );
  expect((await attach({ name: "a", content: "" }, { name: "A", content: "" })).text).toContain(
    "Duplicate attachment name",
  );
  for (const name of ["../up", "/etc/x", "a\\b", "..", "a\0"]) {
    expect(await attach({ name, content: "x" })).toMatchObject({
      isError: true,
      text: expect.stringContaining("must be a plain file name"),
    });
  }
  expect(world.childRequests).toHaveLength(2);
});
