// Fills a workspace from where the request said.
import { mkdir, realpath, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { WorkspaceSource } from '../../contract/requests.js';
import { unlessMissing } from '../../support/errors.js';
import { FileRefusal, isWithin } from '../files/confined-path.js';
import type { Git } from './git.js';

export async function writeFiles(workspace: string, files: Record<string, string>): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), text);
  }
}

/** Returns the commit that it checked out, where the repository has one. */
export async function clone(
  git: Git,
  cwd: string,
  source: NonNullable<WorkspaceSource['git']>,
  cancelSignal: AbortSignal,
): Promise<string | undefined> {
  const { url, ref } = source;
  const run = async (...args: string[]): Promise<string> => (await git(args, { cwd, cancelSignal })).toString().trim();
  const depth = source.depth ? [`--depth=${source.depth}`] : [];
  // --no-local: hard links would let a command damage the repository that it was cloned from.
  const cloneWith = (...options: string[]): Promise<string> =>
    run('clone', '--quiet', '--no-local', ...depth, ...options, '--', url, '.');

  if (!ref) await cloneWith();
  else if (await run('ls-remote', '--heads', '--tags', '--', url, `refs/heads/${ref}`, `refs/tags/${ref}`))
    await cloneWith(`--branch=${ref}`);
  else {
    await cloneWith('--no-checkout');
    const known =
      /^[0-9a-f]{4,}$/i.test(ref) && (await run('rev-parse', '--verify', '--quiet', `${ref}^{commit}`).catch(() => ''));
    if (!known) await run('fetch', '--quiet', ...depth, 'origin', ref);
    await run('checkout', '--quiet', '--detach', known || 'FETCH_HEAD');
  }
  if (/^https?:\/\/[^/]*@/.test(url)) await run('remote', 'set-url', 'origin', url.replace(/\/\/[^/]*@/, '//'));
  return run('rev-parse', '--verify', '--quiet', 'HEAD').catch(() => undefined);
}

export class RootNotAllowed extends FileRefusal {}

/** The real path of a folder that the operator allows runs to work in. */
export async function allowedFolder(path: string, roots: string[], dataDir: string): Promise<string> {
  const real = await unlessMissing(realpath(path));
  const realRoots = await Promise.all(roots.map(async (root) => (await unlessMissing(realpath(root))) ?? root));
  if (![...roots, ...realRoots].some((root) => isWithin(root, real ?? path))) {
    throw new RootNotAllowed(`${path} is not below a folder in MEANWHILE_WORKSPACE_ROOTS`);
  }
  if (!real || !(await stat(real)).isDirectory()) throw new FileRefusal(`${path} is not a folder`);
  if (isWithin(dataDir, real)) throw new RootNotAllowed(`${path} is in the data folder`);
  return real;
}
