// Places moments on the timeline. A night's wait for a person is cut short, or it would leave no room for the work.
import { lengthOf, merged } from './intervals.js';
import type { Interval } from './spans.js';

const LEAST_CUT_MS = 60_000;
const CUT_SHARE = 0.08;
const TICK_SECONDS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 43_200, 86_400, 604_800,
];
const MAX_TICKS = 5;

export interface Scale {
  /** From 0 to 100. */
  percentOf(time: number): number;
  cuts: Interval[];
  /** Round times since the start, in milliseconds. */
  ticks: number[];
}

export function scaleOf(whole: Interval, work: Interval[]): Scale {
  const edges = [whole.start, whole.end].map((time) => ({ start: time, end: time }));
  const busy = merged([...work, ...edges]);
  const busyMs = Math.max(1000, lengthOf(busy));
  const cuts = busy
    .flatMap(({ end }, index) => ({ start: end, end: busy[index + 1]?.start ?? end }))
    .filter(({ start, end }) => end - start > Math.max(LEAST_CUT_MS, busyMs));

  function placeOf(time: number): number {
    const saved = cuts.map(({ start, end }) => {
      const passed = Math.min(1, Math.max(0, (time - start) / (end - start)));
      return passed * (end - start - busyMs * CUT_SHARE);
    });
    return time - whole.start - saved.reduce((sum, ms) => sum + ms, 0);
  }

  const width = Math.max(1, placeOf(whole.end));
  const stepMs = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 * MAX_TICKS >= width) ?? Infinity);
  // Past a cut, times are no longer round.
  const tickedMs = (cuts[0]?.start ?? whole.end) - whole.start;
  return {
    percentOf: (time) => Math.min(100, Math.max(0, (100 * placeOf(time)) / width)),
    cuts,
    ticks: Array.from({ length: Math.floor(tickedMs / stepMs) }, (_, index) => (index + 1) * stepMs),
  };
}
