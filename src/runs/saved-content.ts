import { FileError, resolvePath } from '../runner/files/confined-path.js';
import type { RunStore, Save } from '../store/run-store.js';
import {
  contentReader,
  DIFF,
  latestSave,
  type Manifest,
  readManifest,
  type SavedEntry,
  WORKSPACE,
} from '../store/saved-workspace.js';
import { streamOf } from '../support/streams.js';
import { RequestError } from './errors.js';

export interface Content {
  body: ReadableStream | Uint8Array;
  /** Where it comes from a save. */
  savedAt?: number;
}

const asBytes = (path: string): string => Buffer.from(path).toString('latin1');

async function fromSave(
  data: RunStore,
  pick: (manifest: Manifest, save: Save) => Promise<SavedEntry | undefined>,
): Promise<Content> {
  const save = await latestSave(data);
  if (!save) throw new RequestError('conflict', 'The workspace has not been prepared.');
  const entry = await pick(await readManifest(data, save), save);
  if (!entry?.chunks)
    throw new FileError(
      entry ? 'It is a folder.' : 'There is no such file in the saved workspace, which has no ignored files.',
    );
  return {
    body: streamOf(contentReader(data)(entry)),
    savedAt: save.savedAt,
  };
}

export function savedFile(data: RunStore, path: string): Promise<Content> {
  return fromSave(data, async (manifest, { roots }) => {
    const entryAt = (inside: string): SavedEntry | undefined => manifest.get(`${WORKSPACE}/${inside}`);
    return entryAt(await resolvePath(asBytes(path), roots.map(asBytes), async (inside) => entryAt(inside)?.target));
  });
}

export function savedDiff(data: RunStore): Promise<Content> {
  return fromSave(data, async (manifest) => {
    if (!manifest.has(DIFF))
      throw new RequestError('conflict', 'git could not make a diff of this workspace. Its files are saved.');
    return manifest.get(DIFF);
  });
}
