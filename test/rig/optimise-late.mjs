// A pi in a test ends before most of what V8 optimises for it has paid off.
import { basename } from "node:path";

/** Once a flag has changed, Node has to compile its own modules from their source. */
const USED_BY_PI = "assert child_process crypto dns http http2 readline tls zlib".split(" ");

if (basename(process.argv[1] ?? "") === "cli.js") {
  for (const name of USED_BY_PI) process.getBuiltinModule(name);
  const { setFlagsFromString } = process.getBuiltinModule("v8");
  setFlagsFromString("--invocation-count-for-maglev=20000");
  setFlagsFromString("--invocation-count-for-turbofan=100000");
}
