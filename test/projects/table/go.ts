// Go keeps builds and test results in a cache outside the project.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export default {
  needs: ["go"],
  files: {
    "go.mod":
      "module example.invalid/greeter\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n",
    "names/names.go": `package names

import "github.com/google/uuid"

func Name() string { return "world " + uuid.Nil.String()[:1] }
`,
    "words/words.go": 'package words\n\nfunc Greeting() string { return "hello" }\n',
    "words/testdata/expected.txt": "hello",
    "words/words_test.go": `package words

import (
	"os"
	"testing"
)

func TestGreeting(t *testing.T) {
	if expected, _ := os.ReadFile("testdata/expected.txt"); Greeting() != string(expected) {
		t.Fatal(Greeting(), "is not", string(expected))
	}
}
`,
  },
  download: 'go mod tidy; cp go.sum "$DOWNLOADS/go/go.sum"',
  // The cache is shared to spare the standard library. The comment keeps earlier trials out of it.
  install: `cp "$DOWNLOADS/go/go.sum" .
echo "// $RANDOM $RANDOM $RANDOM" | tee -a names/names.go >>words/words.go`,
  versions: "go version",
  check: "go build -v ./... && go test ./...",
  breaking: [breakGreeting("words/testdata/expected.txt"), breakGreeting("words/words.go")],
  sound: changeGreeting("words/words.go", "words/testdata/expected.txt"),
  compiled: {
    lines: /^([a-z][\w./]*)$/gm,
    keyedOnPath: /^example\.invalid\//,
    beforeOwnBuild: "echo '// Not in the cache yet.' >>words/words.go",
  },
} satisfies Project;
