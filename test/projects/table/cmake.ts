// A configured build folder, which names the sources by their absolute paths.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["cmake", "ctest", "make", "cc"],
  files: {
    ".gitignore": "build/\n",
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.20)
project(greeter C)
enable_testing()
add_library(greeter SHARED names.c words.c)
add_executable(check check.c)
target_link_libraries(check greeter)
add_test(NAME check COMMAND check)
`,
    "names.c": 'const char *name(void) { return "world"; }\n',
    "words.h": '#define GREETING "hello"\n',
    "words.c": '#include "words.h"\nconst char *greeting(void) { return GREETING; }\n',
    "check.c": `#include <stdio.h>
#include <string.h>
const char *greeting(void);
int main(void) {
  puts(greeting());
  return strcmp(greeting(), "hello") != 0;
}
`,
  },
  install: "cmake -B build",
  versions: "cmake --version | head -1; make --version | head -1",
  check: "cmake --build build && ctest --test-dir build --output-on-failure",
  breaking: [
    breakGreeting("words.h"),
    { command: "echo 'This is not C.' >>words.c", failure: /error.*This/ },
  ],
  sound: changeGreeting("words.h", "check.c"),
  compiled: { lines: /Building C object .*\/(\S+)\.o/g },
} satisfies Project;
