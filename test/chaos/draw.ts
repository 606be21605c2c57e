import { createHash } from 'node:crypto';

/** A number from 0 up to 1 that depends only on its arguments. */
export function draw(...key) {
  return createHash('sha256').update(key.join('/')).digest().readUInt32BE() / 2 ** 32;
}

export const pick = (list, ...key) => list[Math.floor(draw(...key) * list.length)];
