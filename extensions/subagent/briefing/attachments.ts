import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { oneLine } from "../text/format.ts";
import { Refusal } from "../util/errors.ts";

export interface Attachment {
  name: string;
  bytes: Buffer;
}

interface GivenAttachment {
  name: string;
  content: string;
  encoding?: string;
}

function decode({ name, content, encoding }: GivenAttachment): Buffer {
  if (encoding !== "base64") return Buffer.from(content);
  // Node's decoder skips what it does not know, which would hand the child a damaged file.
  const digits = content.replace(/\s/g, "");
  if (!z.base64().safeParse(digits.padEnd(Math.ceil(digits.length / 4) * 4, "=")).success) {
    throw new Refusal(`The attachment "${name}" is not valid base64.`);
  }
  return Buffer.from(digits, "base64");
}

export function checkAttachments(given: GivenAttachment[]): Attachment[] {
  const seen = new Set<string>();
  return given.map((attachment) => {
    const { name } = attachment;
    if (/^\.{0,2}$|[\\/:\p{Cc}]/u.test(name) || Buffer.byteLength(name) > 255) {
      throw new Refusal(
        `The attachment name "${oneLine(name, 80)}" must be a plain file name, without any folder.`,
      );
    }
    // Names that differ only in case are one file on macOS and Windows.
    const key = name.normalize("NFC").toLowerCase();
    if (seen.has(key)) throw new Refusal(`Duplicate attachment name "${name}". Give each its own.`);
    seen.add(key);
    return { name, bytes: decode(attachment) };
  });
}

export function writeAttachments(attachments: readonly Attachment[], runDir: string): string[] {
  const folder = join(runDir, "attachments");
  return attachments.map(({ name, bytes }) => {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, name), bytes, { mode: 0o600 });
    return join(folder, name);
  });
}
