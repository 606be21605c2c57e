import { expect, test } from 'vitest';
import { TooSlow, withinTime } from '../../src/support/time-limit.js';

test('work that computes for too long is stopped', () => {
  expect(() => withinTime(100, () => /^(a+)+$/.test(`${'a'.repeat(100)}!`))).toThrow(TooSlow);
});

test('time without the processor, as in a frozen process, is not held against it', () => {
  let tries = 0;
  const frozenOnce = () => {
    if (tries++ === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    return 'done';
  };
  expect([withinTime(1000, frozenOnce), tries]).toEqual(['done', 2]);
});
