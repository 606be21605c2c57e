import { expect, onTestFinished, test, vi } from 'vitest';
import { breathe } from '../../src/support/breathe.js';

test('long loops, as of many saves at once, share one slice between turns of the event loop', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  let [turn, isOver] = [0, false];
  const countTurns = () => isOver || setImmediate(() => countTurns(turn++));
  countTurns();
  const busyMs = [];
  async function loop() {
    for (let round = 0; round < 100; round++) {
      await breathe();
      vi.advanceTimersByTime(1);
      busyMs[turn] = (busyMs[turn] ?? 0) + 1;
    }
  }
  await Promise.all(Array.from({ length: 30 }, loop));
  isOver = true;
  expect(Math.max(...busyMs.flat())).toBeLessThan(50);
});
