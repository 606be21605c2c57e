import { setImmediate as nextTick } from 'node:timers/promises';

const SLICE_MS = 5;
let sliceEnd = 0;
/** One for all loops, or each would take a slice of its own before the others got their turn. */
let breath: Promise<void> | undefined;

/** For each round of a long loop: every few milliseconds, the rest of the process gets the event loop. */
export async function breathe(): Promise<void> {
  if (performance.now() < sliceEnd) return;
  breath ??= nextTick().then(() => {
    breath = undefined;
    sliceEnd = performance.now() + SLICE_MS;
  });
  await breath;
}

/** `new Set`, for very many. */
export async function setOf<T>(values: Iterable<T>): Promise<Set<T>> {
  const set = new Set<T>();
  for (const value of values) {
    set.add(value);
    await breathe();
  }
  return set;
}
