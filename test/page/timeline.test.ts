import { expect, test } from 'vitest';
import { lengthOf, overlapOf } from '../../src/page/run/timeline/intervals.js';
import { scaleOf } from '../../src/page/run/timeline/scale.js';

const between = (from, to) => ({ start: from * 1000, end: to * 1000 });

test('time that two tasks share counts once', () => {
  const tasks = [between(2, 6), between(0, 4), between(8, 9)];
  expect(lengthOf(tasks)).toBe(7000);
  expect(overlapOf([between(5, 10)], tasks)).toBe(2000);
});

test("a night's wait is cut short, and a night's work is not", () => {
  const [whole, turns] = [between(0, 30_020), [between(0, 10), between(30_010, 30_020)]];
  const waited = scaleOf(whole, turns);
  expect(waited.cuts).toEqual([between(10, 30_010)]);
  expect([0, 10, 30_010, 30_020].map((second) => Math.round(waited.percentOf(second * 1000)))).toEqual([
    0, 46, 54, 100,
  ]);
  expect(waited.ticks).toEqual([5000, 10_000]);

  const worked = scaleOf(whole, [...turns, between(10, 30_010)]);
  expect(worked.cuts).toEqual([]);
  expect(worked.percentOf(15_010_000)).toBe(50);
});
