import { createHash } from "node:crypto";

export interface Random {
  below(limit: number): number;
  pick<Item>(items: readonly Item[]): Item;
}

export function seededRandom(seed: number): Random {
  let drawn = 0;
  const below = (limit: number): number =>
    createHash("md5").update(`${seed}:${drawn++}`).digest().readUInt32BE() % limit;
  return { below, pick: <Item>(items: readonly Item[]) => items[below(items.length)] as Item };
}
