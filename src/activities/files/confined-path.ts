// Opens workspace paths so that no link, even one swapped in meanwhile, leads out of the workspace.
import { constants } from 'node:fs';
import { type FileHandle, mkdir, open, readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { errorCode, unlessMissing } from '../../support/errors.js';

const MAX_LINKS = 40;

/** Something wrong with what was asked: a result for the model, or a 4xx for a caller. */
export class FileRefusal extends Error {}
export class OutsideWorkspace extends FileRefusal {}

export function isWithin(root: string, path: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(root, path));
}

/** Like `realpath`, for a path whose last parts, or whose link's target, may not exist yet. */
async function followLinks(path: string, links = 0): Promise<string> {
  const real = await unlessMissing(realpath(path));
  if (real) return real;
  if (links > MAX_LINKS) throw new FileRefusal('It has too many levels of links.');
  const parent = await followLinks(dirname(path), links);
  const own = join(parent, basename(path));
  const target = await readlink(own).catch(() => undefined);
  return target ? followLinks(resolve(parent, target), links + 1) : own;
}

/** The path relative to the workspace, with its links followed. */
export async function resolveInside(workspace: string, path: string): Promise<string> {
  const root = await realpath(workspace);
  const real = await followLinks(resolve(root, path));
  if (!isWithin(root, real)) throw new OutsideWorkspace('It is outside the workspace, or a link that leads there.');
  return relative(root, real) || '.';
}

/**
 * Calls `use` with a path to the file through its open folder (Node has no `openat`). Each folder on the
 * way is opened without following links, so `inside` must come from `resolveInside`.
 */
export async function atPath<T>(
  workspace: string,
  inside: string,
  { create }: { create: boolean },
  use: (path: string) => Promise<T>,
): Promise<T> {
  const { O_DIRECTORY, O_NOFOLLOW } = constants;
  const parts = inside.split('/');
  let folder = await open(workspace, O_DIRECTORY);
  try {
    for (const part of parts.slice(0, -1)) {
      const path = `/proc/self/fd/${folder.fd}/${part}`;
      if (create) await mkdir(path).catch((error: unknown) => errorCode(error) === 'EEXIST' || Promise.reject(error));
      const parent = folder;
      folder = await open(path, O_DIRECTORY | O_NOFOLLOW);
      await parent.close();
    }
    return await use(`/proc/self/fd/${folder.fd}/${parts.at(-1)}`);
  } finally {
    await folder.close();
  }
}

/** Without blocking, or a named pipe would hang the caller before it could be refused. */
export async function openRegularFile(workspace: string, inside: string): Promise<FileHandle> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = await atPath(workspace, inside, { create: false }, (path) => open(path, flags));
  const stats = await file.stat();
  if (stats.isFile()) return file;
  await file.close();
  throw new FileRefusal(stats.isDirectory() ? 'It is a folder.' : 'It is not a regular file.');
}

const REASONS: Record<string, string> = {
  ENOENT: 'There is no such file.',
  ENOTDIR: 'A part of its path is not a folder.',
  EISDIR: 'It is a folder.',
  EACCES: 'Permission denied.',
  EPERM: 'Permission denied.',
  EROFS: 'The file system is read-only.',
  EBUSY: 'It is in use as a mount point.',
  ELOOP: 'It has too many levels of links.',
  ENAMETOOLONG: 'The name is too long.',
  ENXIO: 'It is not a regular file.',
};

/** Why the path cannot be used. Nothing where the fault is the machine's, and so worth a retry. */
export function refusalReason(error: unknown): string | undefined {
  return error instanceof FileRefusal ? error.message : REASONS[errorCode(error) ?? ''];
}
