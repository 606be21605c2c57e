import type { Interval } from './spans.js';

/** The same moments, in order and with no overlap. */
export function merged(intervals: Interval[]): Interval[] {
  const result: Interval[] = [];
  for (const { start, end } of intervals.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}

/** For how long at least one of them was under way. */
export function lengthOf(intervals: Interval[]): number {
  return merged(intervals).reduce((sum, { start, end }) => sum + end - start, 0);
}

export function overlapOf(some: Interval[], others: Interval[]): number {
  return lengthOf(some) + lengthOf(others) - lengthOf([...some, ...others]);
}
