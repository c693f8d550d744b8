export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The words as one would type them, quoted only where a shell needs it. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quote(word))).join(" ");
}
