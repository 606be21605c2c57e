import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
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

test('a large entry is written off the event loop, and shows only when it is whole', async () => {
  const root = scratchFolder();
  const store = folderStore(root);
  const large = Buffer.alloc(4 * 2 ** 20, 'x');
  await store.put('folder/key', 'small');
  const writing = store.put('folder/key', large);
  expect(readFileSync(`${root}/folder/key`, 'utf8')).toBe('small');
  await writing;
  expect([(await store.get('folder/key')).equals(large), readdirSync(`${root}/folder`)]).toEqual([true, ['key']]);
});

test('a set pages like a sorted list, and leaves no folder behind', async () => {
  // Few characters, so that names share their starts and the tree grows deep.
  const name = fc.string({ unit: fc.constantFrom('0', '1', '!', 'a'), maxLength: 7 }).map((rest) => `000${rest}`);
  const changes = fc.array(fc.tuple(name, fc.nat(4)), { minLength: 200, maxLength: 400 });
  const pages = fc.array(fc.tuple(fc.oneof(name, fc.constant('')), fc.integer({ min: 1, max: 80 })), { minLength: 20 });
  const property = fc.asyncProperty(changes, pages, async (changes, pages) => {
    const root = scratchFolder();
    const store = folderStore(root);
    const names = new Set();
    for (const [each, keep] of changes) {
      await (keep ? store.addToSet('set', each) : store.removeFromSet('set', each));
      names[keep ? 'add' : 'delete'](each);
    }
    const sorted = [...names].sort();
    for (const [after, limit] of pages)
      expect(await store.pageOfSet('set', after, limit)).toEqual(sorted.filter((each) => each > after).slice(0, limit));
    for (const each of names) await store.removeFromSet('set', each);
    expect(readdirSync(root)).toEqual([]);
  });
  await fc.assert(property, { seed: 11, numRuns: 10 });
});
