// Patterns as in `.gitignore`, as people and models type them.

/** Between the patterns that one string holds. */
export const PATTERN_SEPARATOR = /\n|,(?![^{]*\})/;

/** A shell's `{a,b}` means nothing in a `.gitignore`, so it would match nothing, and nobody would know. */
export const hasAlternatives = (pattern: string): boolean => /(?<!\\)\{[^}]*,/.test(pattern);
