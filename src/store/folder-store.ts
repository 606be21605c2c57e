import { rmSync, statSync } from 'node:fs';
import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { createFile, readIfExists, replaceFile, replaceLargeFile } from '../support/atomic-file.js';
import { unlessMissing } from '../support/errors.js';
import { inTurn } from '../support/in-turn.js';
import { removeTree } from '../support/remove-tree.js';
import { folderSets } from './folder-sets.js';
import type { Store } from './store.js';

/** From this size on, a slow disk is waited for in the thread pool. */
const LARGE_BYTES = 1024 * 1024;

async function read(path: string): Promise<Buffer | undefined> {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) return undefined;
  return size < LARGE_BYTES ? readIfExists(path) : unlessMissing(readFile(path));
}

export function folderStore(root: string): Store {
  return {
    get: async (key) => inTurn(() => read(join(root, key))),
    put(key, data) {
      if (data.length >= LARGE_BYTES) return replaceLargeFile(join(root, key), data);
      return inTurn(() => {
        // Renaming over a file makes ext4 write it out at once, which takes milliseconds.
        if (!readIfExists(join(root, key))?.equals(Buffer.from(data))) replaceFile(join(root, key), data);
      });
    },
    create: (key, data) => inTurn(() => createFile(join(root, key), data)),
    async list(folder) {
      const names = (await unlessMissing(readdir(join(root, folder)))) ?? [];
      return names.filter((name) => !name.startsWith('.')).sort();
    },
    async stamps(folder) {
      const stamps = new Map<string, string>();
      for (const name of await folderStore(root).list(folder)) {
        const found = await unlessMissing(stat(join(root, folder, name)));
        if (found) stamps.set(name, `${found.ino} ${found.mtimeMs} ${found.size}`);
      }
      return stamps;
    },
    remove: (key) => rm(join(root, key), { force: true }),
    async removeIfHolds(key, data) {
      if (readIfExists(join(root, key))?.equals(data)) rmSync(join(root, key), { force: true });
    },
    removeFolder: (folder) => removeTree(join(root, folder)),
    ...folderSets(root),
  };
}
