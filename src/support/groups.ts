/** The items in order, `size` at a time. */
export function* groupsOf<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

const AT_ONCE = 32;

/** Like `Promise.all` of a `map`, with few enough under way that others still get their turn at the store. */
export async function mapInGroups<T, Result>(
  items: readonly T[],
  work: (item: T) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const group of groupsOf(items, AT_ONCE)) results.push(...(await Promise.all(group.map(work))));
  return results;
}
