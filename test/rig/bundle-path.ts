import { join } from "node:path";

export const BUNDLE = join(import.meta.dirname, "../../node_modules/.cache/pi-delegate/bundle.cjs");
