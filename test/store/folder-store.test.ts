import { expect, test } from 'vitest';
import { folderStore } from '../../src/store/folder-store.js';
import { scratchFolder } from '../support/harness.js';

test('a loop of reads lets timers in', async () => {
  const store = folderStore(scratchFolder());
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  });
  for (let reads = 0; reads < 1_000_000 && !hasFired; reads++) await store.get('key');
  expect(hasFired).toBe(true);
});
