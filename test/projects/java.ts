// The sources of the Maven and Gradle projects: two modules that do not depend on each other.
import { breakGreeting, changeGreeting } from "./project.ts";

const WORDS = "words/src/main/java/Words.java";
const TEST = "words/src/test/java/WordsTest.java";

export const JUNIT_VERSION = "4.13.2";

export const JAVA_SOURCES = {
  "names/src/main/java/Names.java": 'class Names { static String name() { return "world"; } }\n',
  [WORDS]: 'class Words { static String greeting() { return "hello"; } }\n',
  [TEST]: `public class WordsTest {
  @org.junit.Test
  public void greets() {
    org.junit.Assert.assertTrue(Words.greeting(), Words.greeting().equals("hello"));
  }
}
`,
};

export const JAVA_CHANGES = {
  breaking: [breakGreeting(WORDS)],
  sound: changeGreeting(WORDS, TEST),
};
