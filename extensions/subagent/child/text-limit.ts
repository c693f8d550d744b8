/**
 * In place of `maxLength` in a tool's schema. llama.cpp cannot make a grammar of a long one, and then
 * holds none of the child's calls to its schema.
 */
export function limitLength(name: string, text: string, most: number): void {
  const { length } = [...text];
  if (length > most) throw new Error(`${name} has ${length} characters. Shorten it to ${most}.`);
}
