// A workspace in the store. A save is a stack of layers, each listing what changed since the one before.
// Content is cut into chunks that are stored once, in packs, however many files or saves share them.
import { gunzipSync } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import type { Ref } from '../domain/ids.js';
import type { RunStore, Save } from './run-store.js';

export type Chunk = [hash: string, pack: Ref, offset: number, length: number];

export interface SavedEntry {
  /** With the type's bits. */
  mode: number;
  chunks?: Chunk[];
  /** Of a link. */
  target?: string;
}

/** Paths and targets are bytes, held as Latin-1. `null`: removed. */
export type Layer = [path: string, entry: SavedEntry | null][];
export type Manifest = Map<string, SavedEntry>;

/** Where a manifest keeps the files, the starting state's git objects, and the diff between them. */
export const [WORKSPACE, BASELINE, DIFF] = ['workspace', 'baseline.git/objects', 'diff'];

/** Each epoch writes its own, so a runner that was replaced cannot overwrite its successor's. */
export async function latestSave(data: RunStore): Promise<Save | undefined> {
  const epoch = await data.highestIn('saves');
  return epoch === undefined ? undefined : data.read(`saves/${epoch}`);
}

const manifests = new LRUCache<string, Manifest>({
  maxSize: 300_000,
  sizeCalculation: (manifest) => manifest.size + 1,
});

export async function readManifest(data: RunStore, { layers }: Pick<Save, 'layers'>): Promise<Manifest> {
  const keyAt = (count: number): string => `${data.root}/${count}/${layers[count - 1]}`;
  let known = layers.length;
  while (known > 0 && !manifests.has(keyAt(known))) known--;
  const cached = manifests.get(keyAt(known));
  if (cached && known === layers.length) return cached;
  const manifest: Manifest = new Map(cached);
  for (const ref of layers.slice(known)) {
    for (const [path, entry] of JSON.parse(gunzipSync(await data.getBlob(ref)).toString()) as Layer) {
      if (entry) manifest.set(path, entry);
      else manifest.delete(path);
    }
  }
  manifests.delete(keyAt(known));
  manifests.set(keyAt(layers.length), manifest);
  return manifest;
}

/** Reads files' content, keeping the last few packs, since neighbours in a manifest share them. */
export function contentReader(data: RunStore): (entry: SavedEntry) => AsyncGenerator<Buffer> {
  const packs = new LRUCache<Ref, Buffer>({ max: 8, fetchMethod: async (ref) => gunzipSync(await data.getBlob(ref)) });
  return async function* ({ chunks = [] }) {
    for (const [, pack, offset, length] of chunks)
      yield (await packs.forceFetch(pack)).subarray(offset, offset + length);
  };
}
