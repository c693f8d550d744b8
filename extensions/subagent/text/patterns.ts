// Patterns as in `.gitignore`, as people and models type them.

/** Between the patterns that one string holds. */
export const PATTERN_SEPARATOR = /\n|,(?![^{]*\})/;

/** A `.gitignore` takes these forms, but they would match nothing, and nobody would know. */
const FAULTS: [form: RegExp, fault: string][] = [
  [/(?<!\\)\{[^}]*,/, "has braces, and a .gitignore has no {a,b}. List each pattern"],
  [
    /^(["'`“‘]|-\s|\[[^\]]*(\/|$))/,
    "begins as a list or a quote does. Leave that sign out, or put \\ before it",
  ],
  [
    /(\/|\.[a-z]+)[,;\s]+\S/,
    "seems to be several. List each pattern, or put \\ before a space or comma in a name",
  ],
];

/** Goes on from the pattern as the subject of a sentence. */
export function faultInPattern(pattern: string): string | undefined {
  return FAULTS.find(([form]) => form.test(pattern))?.[1];
}
