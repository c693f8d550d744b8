import { debuglog } from "node:util";

/** Writes to stderr under `NODE_DEBUG=pi-delegate`. Never give it a key, a header or a prompt. */
export const debug = debuglog("pi-delegate");
