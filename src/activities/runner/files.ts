import type { FileHandle } from 'node:fs/promises';
import type { ToolInput } from '../../contract/tools.js';
import type { InputOf, OutputOf } from '../../domain/activities.js';
import { type Change, changeOnce } from '../../runner/files/change.js';
import { FileError, fileErrorReason, openRegularFile, resolveInside } from '../../runner/files/confined-path.js';
import { readPage } from '../../runner/files/read.js';
import { MAX_EDIT_BYTES, replaceText } from '../../runner/files/replace-text.js';
import type { RunFolder, RunnerHome } from '../../runner/run-folder.js';
import type { RunStore } from '../../store/run-store.js';
import { getToolInput } from '../../store/transcript.js';
import type { Vault } from '../../store/vault.js';
import { KeyedMutex } from '../../support/keyed-mutex.js';
import { maskFor } from '../../support/mask.js';
import { clip } from '../../support/text.js';
import type { Handlers } from '../harness.js';

const shown = (path: string): string => clip(path, 200);

async function withFile<T>(workspace: string, inside: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await openRegularFile(workspace, inside);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

async function planWrite(folder: RunFolder, { path, content }: ToolInput<'write_file'>): Promise<Change> {
  const bytes = Buffer.from(content);
  return {
    inside: await resolveInside(folder.place, path),
    bytes,
    message: `Wrote ${bytes.length} bytes to ${shown(path)}.`,
  };
}

async function planEdit(folder: RunFolder, input: ToolInput<'edit_file'>): Promise<Change> {
  const inside = await resolveInside(folder.place, input.path);
  const original = await withFile(folder.workspace, inside, async (file) => {
    if ((await file.stat()).size > MAX_EDIT_BYTES)
      throw new FileError(`It is larger than ${MAX_EDIT_BYTES} bytes. Use bash.`);
    return file.readFile();
  });
  const { bytes, count } = replaceText(original, input);
  return {
    inside,
    bytes,
    message: `Made ${count} ${count === 1 ? 'replacement' : 'replacements'} in ${shown(input.path)}.`,
  };
}

async function useFile(
  data: RunStore,
  folder: RunFolder,
  vault: Vault,
  { tool, call, key }: InputOf<'useFile'>,
): Promise<OutputOf<'useFile'>> {
  const { workspace } = folder;
  const input = await getToolInput<typeof tool>(data, call);
  try {
    if (tool === 'read_file') {
      const { path, offset, limit } = input as ToolInput<'read_file'>;
      const page = await withFile(workspace, await resolveInside(folder.place, path), (file) =>
        readPage(file, offset, limit),
      );
      return {
        result: {
          parts: [{ ref: await data.putBlob(maskFor(vault.open(data, await data.read('spec')).secrets)(page)) }],
        },
      };
    }
    const { inside, message } = await changeOnce(folder, key, () =>
      'content' in input ? planWrite(folder, input) : planEdit(folder, input as ToolInput<'edit_file'>),
    );
    return { result: { parts: [message] }, changed: shown(inside) };
  } catch (error) {
    const reason = fileErrorReason(error);
    if (!reason) throw error;
    return { result: { parts: [`${shown(input.path)}: ${reason}`], isError: true } };
  }
}

export function fileActivities(home: RunnerHome, vault: Vault): Handlers<'useFile'> {
  // An attempt that Temporal gave up on may still be running when its retry arrives.
  const attempts = new KeyedMutex();
  return { useFile: (data, input) => attempts.run(data.root, () => useFile(data, home.of(data.run), vault, input)) };
}
