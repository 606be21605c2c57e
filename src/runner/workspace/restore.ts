import { chmodSync, closeSync, constants, mkdirSync, openSync, symlinkSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import type { RunStore } from '../../store/run-store.js';
import { contentReader, type Manifest } from '../../store/saved-workspace.js';

const YIELD_EVERY = 100;

/**
 * Writes the manifest's entries below `prefix` into `root`, which is new and which no command can see yet.
 * Links are made last, so nothing is ever written through one.
 */
export async function restoreTree(data: RunStore, manifest: Manifest, prefix: string, root: string): Promise<void> {
  const place = (path: string): Buffer =>
    Buffer.concat([Buffer.from(root), Buffer.from(path.slice(prefix.length), 'latin1')]);
  const entries = [...manifest].filter(([path]) => path.startsWith(`${prefix}/`) && !path.split('/').includes('..'));
  const ofType = (type: number): typeof entries => entries.filter(([, { mode }]) => (mode & constants.S_IFMT) === type);
  const folders = ofType(constants.S_IFDIR);
  const contentOf = contentReader(data);

  // A save made while a command was at work can name one path as both a folder and something else.
  const parents = new Set([prefix]);
  for (const [path] of entries) {
    for (let parent = posix.dirname(path); !parents.has(parent); parent = posix.dirname(parent)) parents.add(parent);
  }
  for (const folder of [...parents, ...folders.map(([path]) => path)]) mkdirSync(place(folder), { recursive: true });
  for (const [index, [path, entry]] of ofType(constants.S_IFREG).entries()) {
    if (parents.has(path)) continue;
    const descriptor = openSync(place(path), 'wx');
    try {
      for await (const bytes of contentOf(entry)) writeFileSync(descriptor, bytes);
    } finally {
      closeSync(descriptor);
    }
    chmodSync(place(path), entry.mode & 0o777);
    if (index % YIELD_EVERY === 0) await nextTick();
  }
  for (const [path, { target = '' }] of ofType(constants.S_IFLNK)) {
    if (!parents.has(path)) symlinkSync(Buffer.from(target, 'latin1'), place(path));
  }
  for (const [path, { mode }] of folders.sort(([a], [b]) => b.length - a.length)) chmodSync(place(path), mode & 0o1777);
}
