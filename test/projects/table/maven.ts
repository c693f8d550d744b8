// The compiler plugin lists each module's sources by their absolute paths, under target/.
import { JAVA_CHANGES, JAVA_SOURCES, JUNIT_VERSION } from "../java.ts";
import type { Project } from "../project.ts";

const SUREFIRE_VERSION = "3.5.2";

const coordinates = (group: string, name: string, version: string) =>
  `<groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version>`;
const plugin = (name: string, version: string) =>
  `<plugin>${coordinates("org.apache.maven.plugins", `maven-${name}-plugin`, version)}</plugin>`;
const pom = (body: string) => `<project><modelVersion>4.0.0</modelVersion>${body}</project>\n`;

const PARENT = coordinates("invalid.example", "greeter", "1.0");
const modulePom = (name: string) =>
  pom(`<parent>${PARENT}</parent><artifactId>${name}</artifactId>`);

export default {
  needs: ["mvn", "javac"],
  files: {
    ...JAVA_SOURCES,
    ".gitignore": "target/\n",
    "pom.xml": pom(`
${PARENT}
<packaging>pom</packaging>
<modules><module>names</module><module>words</module></modules>
<properties><maven.compiler.release>17</maven.compiler.release></properties>
<dependencies><dependency>${coordinates("junit", "junit", JUNIT_VERSION)}</dependency></dependencies>
<build><plugins>
${plugin("resources", "3.3.1")}
${plugin("compiler", "3.13.0")}
${plugin("surefire", SUREFIRE_VERSION)}
</plugins></build>
`),
    "names/pom.xml": modulePom("names"),
    "words/pom.xml": modulePom("words"),
  },
  // Maven gets a plugin's parts only as it uses them. With no test to run, it misses the runner.
  download: `mvn -B test -DskipTests
mvn -B dependency:get -Dartifact=org.apache.maven.surefire:surefire-junit4:${SUREFIRE_VERSION}`,
  versions: "mvn -B --version | grep Apache; javac --version",
  check: "mvn -B -q --offline test",
  ...JAVA_CHANGES,
  compiled: { artefacts: "*.class" },
} satisfies Project;
