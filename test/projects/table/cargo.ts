// An integration test that has the paths of the binary and of a fixture compiled into it.
import { breakGreeting, changeGreeting, type Project } from "../project.ts";

export const manifest = (name: string) => `[package]
name = "${name}"
version = "1.0.0"
edition = "2021"
`;

export default {
  needs: ["cargo", "cc"],
  files: {
    ".gitignore": "target/\n",
    "Cargo.toml": `${manifest("greeter")}
[dependencies]
itoa = "=1.0.15"
`,
    "src/main.rs": `fn main() {
    println!("hello {} {}", "world", itoa::Buffer::new().format(1));
}
`,
    "tests/expected.txt": "hello world 1\n",
    "tests/binary.rs": `use std::{fs, process::Command};

#[test]
fn prints_the_fixture() {
    let printed = Command::new(env!("CARGO_BIN_EXE_greeter")).output().unwrap().stdout;
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/expected.txt");
    assert_eq!(String::from_utf8(printed).unwrap(), fs::read_to_string(fixture).unwrap());
}
`,
  },
  download: "cargo fetch",
  install: "cargo generate-lockfile",
  versions: "cargo --version",
  check: "cargo test",
  breaking: [breakGreeting("tests/expected.txt"), breakGreeting("src/main.rs")],
  sound: changeGreeting("src/main.rs", "tests/expected.txt"),
  compiled: { lines: /Compiling (\S+)/g },
} satisfies Project;
