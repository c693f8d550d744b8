// A real package from npm, with the tests that its tarball ships.
import type { Project } from "../project.ts";

const VERSION = "1.2.8";

/** Of its development tools, only those that run the tests are installed. */
const UNPACK = `tar xf "$DOWNLOADS/sources/minimist-${VERSION}.tgz" --strip-components 1
npm pkg set --json 'devDependencies={"nyc":"10.3.2","tape":"5.6.3"}'
npm install --ignore-scripts`;

const NEW_TEST = `require("tape")("binary", function (t) { t.equal(require("../")(["-n", "0b11"]).n, 3); t.end(); });`;

export default {
  needs: ["npm", "tar"],
  files: { ".gitignore": "node_modules/\ncoverage/\n.nyc_output/\n" },
  download: `mkdir -p "$DOWNLOADS/sources"
npm pack --pack-destination "$DOWNLOADS/sources" minimist@${VERSION}
${UNPACK}`,
  install: UNPACK,
  versions: "node --version; npm --version",
  check: "npm run tests-only",
  together: true,
  breaking: [
    {
      command: "sed -i 's/setArg(key, false, arg)/setArg(key, true, arg)/' index.js",
      failure: /# fail +\d/,
    },
  ],
  sound: {
    command: `sed -i 's/^function isNumber(x) {$/&\\n\\tif ((\\/^0b[01]+$\\/).test(x)) { return true; }/' index.js && echo '${NEW_TEST}' >test/binary.js`,
    files: ["index.js", "test/binary.js"],
  },
} satisfies Project;
