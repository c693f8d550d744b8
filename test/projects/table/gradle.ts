// The user's daemon is running already. It lives outside any sandbox, and does the child's builds.
import { JAVA_CHANGES, JAVA_SOURCES, JUNIT_VERSION } from "../java.ts";
import type { Project } from "../project.ts";

const BUILD = `plugins { id "java" }
repositories { maven { url = uri(System.getenv("DOWNLOADS") + "/maven") } }
dependencies { testImplementation "junit:junit:${JUNIT_VERSION}" }
test { testLogging { exceptionFormat = "full" } }
`;

export default {
  needs: ["micromamba", "mvn", "javac"],
  files: {
    ...JAVA_SOURCES,
    ".gitignore": "build/\n.gradle/\n",
    "settings.gradle": 'rootProject.name = "greeter"\ninclude "names", "words"\n',
    "names/build.gradle": BUILD,
    "words/build.gradle": BUILD,
  },
  download: `export MAMBA_ROOT_PREFIX="$DOWNLOADS/conda"
micromamba create -y --no-deps -p "$DOWNLOADS/tools/gradle" -c conda-forge gradle=9.3.1
mvn -B dependency:get -Dartifact=junit:junit:${JUNIT_VERSION}`,
  versions: "gradle --version | grep ^Gradle; javac --version",
  check: "gradle --offline --console=plain test",
  ...JAVA_CHANGES,
  compiled: { lines: /^> Task :(\S+:compile\w+)$/gm, keyedOnPath: /:compile/ },
  neverSays: /Starting a Gradle Daemon/,
} satisfies Project;
