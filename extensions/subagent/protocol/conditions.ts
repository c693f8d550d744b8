// What has to hold before changes may land. It is stored with them, so that it outlasts their run.

import { z } from "zod";

const protectionSchema = z.object({
  /** The lines of a `.gitignore`. */
  patterns: z.array(z.string()),
  /** The folders that they count from, the deepest first. Each ends in a slash, and the root is empty. */
  folders: z.array(z.string()),
});

export const conditionsSchema = z.object({
  /** Each holds on its own, so that a negation in one lifts nothing in another. */
  protect: z.array(protectionSchema),
  /** The roles that have to approve, and those that have. */
  review: z.array(z.string()),
  approvedBy: z.array(z.string()),
});

export type Protection = z.infer<typeof protectionSchema>;
export type Conditions = z.infer<typeof conditionsSchema>;
