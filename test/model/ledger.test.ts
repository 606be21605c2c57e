import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { NO_USAGE } from '../../src/domain/usage.js';
import { Ledger } from '../../src/model/ledger.js';
import { RunStore } from '../../src/store/run-store.js';
import { countingStore } from '../support/counting-store.js';
import { deferred } from '../support/harness.js';

const TIMEOUT_MS = 20_000;
beforeEach(() => vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] }));
afterEach(() => vi.useRealTimers());

/** A call that has begun to stream. `each` runs after every second of its minute. */
async function notesInAMinute(counted, each) {
  const data = new RunStore(counted.store, { id: 'run', incarnation: 'a' });
  const [started, reply] = [deferred(), deferred()];
  const attempt = (await Ledger.open(data, 0, TIMEOUT_MS)).attempt('question', (newMeter) => {
    started.resolve(newMeter()(NO_USAGE));
    return reply.promise;
  });
  await started.promise;
  for (let second = 1; second <= 60; second++) {
    await each(data, second);
    vi.advanceTimersByTime(1000);
  }
  reply.resolve('reply');
  await attempt;
  return counted.calls.filter(({ method }) => method === 'put').length;
}

test('a minute of a call costs 8 signs of life, and no other worker takes it for dead meanwhile', async () => {
  const counted = countingStore();
  const notes = await notesInAMinute(counted, async (data) => {
    do await new Promise(setImmediate);
    while (counted.underWay > 0);
    expect((await Ledger.open(data, 0, TIMEOUT_MS)).isBeingAnswered('question')).toBe(true);
  });
  expect(notes).toBe(8);
});

test('signs of life do not pile up behind a write that hangs', async () => {
  const [counted, store] = [countingStore(), deferred()];
  counted.before = ({ method }) => method === 'put' && store.promise;
  expect(await notesInAMinute(counted, (_, second) => second === 60 && store.resolve())).toBe(2);
});
