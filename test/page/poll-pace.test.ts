import { expect, test } from 'vitest';
import { pollPace } from '../../src/page/hooks/poll-pace.js';

test('a poll slows while its answer stays the same, and is quick again after a change', () => {
  const pauseAfter = pollPace(2000);
  const same = [0, 20_000, 100_000, 3_600_000].map((now) => pauseAfter({ runs: ['a'] }, now));
  expect(same).toEqual([2000, 2000, 10_000, 30_000]);
  expect(pauseAfter({ runs: ['b', 'a'] }, 3_630_000)).toBe(2000);
});
