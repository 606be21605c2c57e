// Saves a workspace while its commands may be changing it, so no path is trusted to stay what it was.
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  type Stats,
} from 'node:fs';
import { posix } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import type { RunStore } from '../../store/run-store.js';
import {
  BASELINE,
  type Chunk,
  DIFF,
  type Layer,
  latestSave,
  type Manifest,
  readManifest,
  type SavedEntry,
  WORKSPACE,
} from '../../store/saved-workspace.js';
import { fileErrorReason } from '../files/confined-path.js';
import type { Prepared, RunFolder } from '../run-folder.js';
import type { Baseline } from './baseline.js';
import { GitFailure } from './git.js';
import { CHUNK_BYTES, Packer, putCompressed } from './packer.js';

/** File times are coarse: one changed this recently may change again without its time doing so. */
const SETTLED_MS = 50;
const WORK_SLICE_MS = 10;

/** By path: how each file looked on this disk when it was last saved. It spares reading them again. */
export type Stamps = Map<string, string>;

const asBytes = (path: string): string => Buffer.from(path).toString('latin1');
const onDisk = (path: string): Buffer => Buffer.from(path, 'latin1');

/** Nothing where the file has gone, or cannot be read. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (fileErrorReason(error)) return undefined;
    throw error;
  }
}

/** A descriptor, but only where the path leads to it through no link. */
function openExactly(path: string): number | undefined {
  const descriptor = attempt(() =>
    openSync(onDisk(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK),
  );
  if (descriptor === undefined || readlinkSync(`/proc/self/fd/${descriptor}`, 'latin1') === path) return descriptor;
  closeSync(descriptor);
  return undefined;
}

function* everythingBelow(root: string, path: string): Generator<string> {
  if (!attempt(() => lstatSync(onDisk(`${root}/${path}`)))) return;
  yield path;
  const descriptor = openExactly(posix.join(root, path));
  if (descriptor === undefined) return;
  const names = attempt(() => readdirSync(`/proc/self/fd/${descriptor}`, 'latin1')) ?? [];
  closeSync(descriptor);
  for (const name of names) yield* everythingBelow(root, posix.join(path, name));
}

/** The listed paths, the folders on the way to them, and every repository's .git among those. */
function* workspacePaths(root: string, listed: string[]): Generator<string> {
  const folders = new Set(['.']);
  for (const path of listed) {
    if (!path.endsWith('/')) yield path;
    for (let folder = posix.dirname(`${path}_`); !folders.has(folder); folder = posix.dirname(folder))
      folders.add(folder);
  }
  for (const folder of folders) {
    yield folder;
    yield* everythingBelow(root, posix.join(folder, '.git'));
  }
}

class Scan {
  readonly found: Manifest = new Map();
  readonly stamps: Stamps = new Map();
  readonly #buffer = Buffer.alloc(CHUNK_BYTES);
  #sliceEnd = 0;

  constructor(
    private readonly packer: Packer,
    private readonly saved: Manifest,
    private readonly savedStamps: Stamps,
  ) {}

  async addAll(
    prefix: string,
    root: string,
    paths: Iterable<string>,
    walksFolders: (path: string) => boolean,
  ): Promise<void> {
    for (const path of paths) {
      const [name, absolute] = path === '.' ? [prefix, root] : [`${prefix}/${path}`, `${root}/${path}`];
      const stats = this.found.has(name) ? undefined : attempt(() => lstatSync(onDisk(absolute)));
      const entry = stats && (await this.#entryOf(name, absolute, stats));
      if (entry) this.found.set(name, entry);
      if (stats?.isDirectory() && walksFolders(path))
        await this.addAll(prefix, root, everythingBelow(root, path), () => false);
      await this.#breathe();
    }
  }

  async #entryOf(name: string, absolute: string, stats: Stats): Promise<SavedEntry | undefined> {
    const { mode, size, ino, ctimeMs } = stats;
    if (stats.isDirectory()) return { mode };
    if (stats.isSymbolicLink()) return attempt(() => ({ mode, target: readlinkSync(onDisk(absolute), 'latin1') }));
    if (!stats.isFile()) return undefined;
    const stamp = `${ino}:${size}:${ctimeMs}`;
    const isUnchanged = this.savedStamps.get(name) === stamp && this.saved.has(name);
    if (Date.now() - ctimeMs > SETTLED_MS) this.stamps.set(name, stamp);
    if (isUnchanged) return this.saved.get(name);
    const chunks = await this.#chunksOf(absolute, size);
    return chunks && { mode, chunks };
  }

  /** No further than `size`: a log that is being written would never end. */
  async #chunksOf(absolute: string, size: number): Promise<Chunk[] | undefined> {
    const descriptor = openExactly(absolute);
    if (descriptor === undefined) return undefined;
    try {
      if (!fstatSync(descriptor).isFile()) return undefined;
      const chunks: Chunk[] = [];
      for (let position = 0; position < size; position += CHUNK_BYTES) {
        chunks.push(
          ...(await this.packer.add(
            this.#buffer.subarray(0, readSync(descriptor, this.#buffer, 0, CHUNK_BYTES, position)),
          )),
        );
        await this.#breathe();
      }
      return chunks;
    } finally {
      closeSync(descriptor);
    }
  }

  /** The reads are synchronous, for speed; other runs get the event loop in between. */
  async #breathe(): Promise<void> {
    if (Date.now() < this.#sliceEnd) return;
    await nextTick();
    this.#sliceEnd = Date.now() + WORK_SLICE_MS;
  }
}

/** Cut at each file, so that one file's change leaves the others' chunks as they were. */
async function chunksOfPatch(packer: Packer, patch: Buffer): Promise<Chunk[]> {
  const sections: Chunk[][] = [];
  for (let start = 0; start < patch.length; ) {
    const end = patch.indexOf('\ndiff --git ', start) + 1 || patch.length;
    sections.push(await packer.add(patch.subarray(start, end)));
    start = end;
  }
  return sections.flat();
}

function changesBetween(before: Manifest, after: Manifest): Layer {
  const isSame = (path: string): boolean =>
    before.get(path) === after.get(path) || JSON.stringify(before.get(path)) === JSON.stringify(after.get(path));
  const removed = [...before.keys()].filter((path) => !after.has(path)).map((path): Layer[number] => [path, null]);
  return [...removed, ...[...after].filter(([path]) => !isSame(path))];
}

/** Where git cannot cope with the workspace, all of it is saved, with no diff: the work must not be lost. */
async function askGit(
  baseline: Baseline,
  { baseTree, workspace, hidden }: Prepared,
): Promise<{ patch?: Buffer; listed: string[] }> {
  try {
    return { patch: await baseline.diff(baseTree), listed: await baseline.paths() };
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    const own = hidden.map((path) => asBytes(path).split('/')[0]);
    return { listed: readdirSync(workspace, 'latin1').filter((name) => !own.includes(name)) };
  }
}

export interface SaveRequest {
  folder: RunFolder;
  prepared: Prepared;
  baseline: Baseline;
  stamps: Stamps;
  isFinal: boolean;
}

/** Uploads what has changed since the last save. Returns the stamps for the next. */
export async function saveWorkspace(
  data: RunStore,
  { folder, prepared, baseline, stamps, isFinal }: SaveRequest,
): Promise<Stamps> {
  const { baseTree, roots, epoch = 0 } = prepared;
  const savedAt = Date.now();
  const layers = ((await data.find(`saves/${epoch}`)) ?? (await latestSave(data)))?.layers ?? [];
  const saved = await readManifest(data, { layers });
  const packer = new Packer(data, saved);
  const scan = new Scan(packer, saved, stamps);

  const { patch, listed } = await askGit(baseline, prepared);
  const [root, isListed] = [asBytes(prepared.workspace), new Set(listed)];
  // A listed path that is a folder, such as a submodule, is saved whole.
  await scan.addAll(WORKSPACE, root, workspacePaths(root, listed), (path) => isListed.has(path));
  await scan.addAll(BASELINE, asBytes(`${folder.baseline}/objects`), ['.'], () => true);
  if (patch) scan.found.set(DIFF, { mode: constants.S_IFREG, chunks: await chunksOfPatch(packer, patch) });
  await packer.flush();

  const layer = changesBetween(saved, scan.found);
  const added = layer.length > 0 ? [await putCompressed(data, JSON.stringify(layer))] : [];
  await data.write(`saves/${epoch}`, { layers: [...layers, ...added], baseTree, roots, savedAt, isFinal });
  return scan.stamps;
}
