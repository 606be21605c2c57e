// The user's side: reading it, and the one place that changes it.
import { copyFileSync, lstatSync, readdirSync, renameSync, rmSync, type Stats, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { errorCode, UsageError } from '../../support/errors.js';
import { fromPaths, type Repository } from '../git/repository.js';
import { addFiles, takeSnapshot, withIndexCopy } from '../git/snapshot.js';
import { applyChanges, type Change, Conflict, type Trees } from './trees.js';

export interface Local {
  head?: string;
  branch?: string;
  /** The index, as a tree. */
  staged: string;
  /** The files, tracked or not. */
  tree: string;
}

export class Checkout {
  private constructor(
    private readonly trees: Trees,
    private readonly scratch: string,
    /** With an index of our own, which holds all of `state.tree`. */
    private readonly files: Repository,
    readonly state: Local,
  ) {}

  static async read(trees: Trees, scratch: string): Promise<Checkout> {
    const { repository } = trees;
    const [head, branch] = await Promise.all([repository.head(), repository.branch()]);
    const staged = await stagedIn(await withIndexCopy(repository, join(scratch, 'staged')));
    const { files } = await takeSnapshot(repository, join(scratch, 'files'));
    return new Checkout(trees, scratch, files, { head, branch, staged, tree: await files.text(['write-tree']) });
  }

  /** A file that the run was given, or that an apply brought, is not gone because git ignores it here. */
  async includeFilesOf(tree: string): Promise<void> {
    const missing = (await this.trees.changes(this.state.tree, tree)).filter(({ status }) => status === 'A');
    const isThere = (path: string): boolean => !this.#fileAbove(path) && this.#statsOf(path)?.isDirectory() === false;
    await addFiles(this.files, missing.map(({ path }) => path).filter(isThere));
    this.state.tree = await this.files.text(['write-tree']);
  }

  /** The files that writing `tree` would destroy, and that git has no copy of. */
  async inTheWayOf(tree: string): Promise<string[]> {
    const changes = await this.trees.changes(this.state.tree, tree);
    const ignoresCase = (await this.files.ask(['config', '--bool', 'core.ignoreCase'])) === 'true';
    const keyOf = (path: string): string => (ignoresCase ? path.toLowerCase() : path);
    const removed = new Set(changes.filter(({ status }) => status === 'D').map(({ path }) => keyOf(path)));
    const inTheWay = changes
      .filter(({ status }) => status === 'A')
      .flatMap(({ path }) => this.#fileAbove(path) ?? this.#filesAt(path))
      .filter((path) => !removed.has(keyOf(path)));
    return [...new Set(inTheWay)];
  }

  /** Throws a `Conflict` where `tree` cannot be written without loss. */
  async checkRoomFor(tree: string): Promise<void> {
    const inTheWay = await this.inTheWayOf(tree);
    if (inTheWay.length > 0) throw new Conflict('The run would overwrite files that it was not given:', inTheWay);
    const { exitCode, stderr } = await this.#writer.attempt(['read-tree', '-n', '-m', '-u', this.state.tree, tree]);
    if (exitCode !== 0) throw new Conflict(`git cannot write the run's files. ${stderr}`);
  }

  /** `begin` is called when nothing else can change the index, and nothing has been changed yet. */
  async write(next: Omit<Local, 'branch'>, reason: string, begin: () => Promise<void>): Promise<void> {
    const { repository } = this.trees;
    await replaceLocked(await repository.pathOf('index'), async () => {
      const copy = join(this.scratch, 'next');
      const index = await withIndexCopy(repository, copy);
      if ((await stagedIn(index)) !== this.state.staged || (await repository.head()) !== this.state.head)
        throw new UsageError('The repository changed while the work was merged. Nothing was applied; try again.');
      await applyChanges(index, await this.trees.changes(this.state.staged, next.staged));
      await unhide(index, await this.trees.changes(this.state.tree, next.tree));
      await begin();
      await this.#writer.bytes(['read-tree', '-m', '-u', this.state.tree, next.tree]);
      await index.attempt(['update-index', '-q', '--refresh']);
      return copy;
    });
    if (next.head && next.head !== this.state.head)
      await repository.bytes(['update-ref', '-m', reason, 'HEAD', next.head, this.state.head ?? '']);
  }

  /** A sparse checkout must not leave out a file whose change is in no commit. */
  get #writer(): Repository {
    return this.files.with({ settings: ['core.sparseCheckout=false'] });
  }

  #onDisk(path: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.files.top}/`), Buffer.from(path, 'latin1')]);
  }

  #statsOf(path: string): Stats | undefined {
    return lstatSync(this.#onDisk(path), { throwIfNoEntry: false });
  }

  /** A file or a link where the path needs a folder. */
  #fileAbove(path: string): string | undefined {
    const folder = posix.dirname(path);
    if (folder === '.') return undefined;
    return this.#fileAbove(folder) ?? (this.#statsOf(folder)?.isDirectory() === false ? folder : undefined);
  }

  #filesAt(path: string): string[] {
    const stats = this.#statsOf(path);
    if (!stats?.isDirectory()) return stats ? [path] : [];
    return readdirSync(this.#onDisk(path), 'latin1').flatMap((name) => this.#filesAt(`${path}/${name}`));
  }
}

async function stagedIn(index: Repository): Promise<string> {
  if ((await index.list(['ls-files', '-z', '--unmerged'])).length > 0)
    throw new UsageError('The index has unmerged files. Resolve them first.');
  return index.text(['write-tree']);
}

/** Has `git status` look at the changed files that a sparse checkout had it pass over. */
async function unhide(index: Repository, changes: Change[]): Promise<void> {
  const entries = new Set(await index.list(['ls-files', '-z', '-t']));
  const hidden = changes.map(({ path }) => path).filter((path) => entries.has(`S ${path}`));
  await index.bytes(['update-index', '--no-skip-worktree', '-z', '--stdin'], fromPaths(hidden));
}

/** Replaces `file` as git does: takes its lock, and renames that. `make` returns the path of the new content. */
async function replaceLocked(file: string, make: () => Promise<string>): Promise<void> {
  const lock = `${file}.lock`;
  try {
    writeFileSync(lock, '', { flag: 'wx' });
  } catch (error) {
    throw errorCode(error) === 'EEXIST' ? new UsageError(`Another git is at work here: ${lock} exists.`) : error;
  }
  const release = (): void => rmSync(lock, { force: true });
  process.once('exit', release);
  try {
    copyFileSync(await make(), lock);
    renameSync(lock, file);
  } catch (error) {
    release();
    throw error;
  } finally {
    process.off('exit', release);
  }
}
