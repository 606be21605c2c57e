// Compares and merges trees among git's objects. Nothing here touches a file, the index or a ref of the user's.
import { join } from 'node:path';
import { UsageError } from '../../support/errors.js';
import { checked, fromPaths, type Repository, toPaths } from '../git/repository.js';

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';

/** Why the work cannot be applied. `paths` follow the message. */
export class Conflict extends Error {
  constructor(
    message: string,
    readonly paths: string[] = [],
  ) {
    super(message);
  }
}

/** A path as the later of two trees has it. */
export interface Change {
  path: string;
  /** git's letter: A for added, D for deleted. */
  status: string;
  mode: string;
  id: string;
}

export async function applyChanges(index: Repository, changes: Change[]): Promise<void> {
  const entries = changes.map(({ mode, id, path }) => `${mode} ${id}\t${path}`);
  await index.bytes(['update-index', '--add', '--replace', '-z', '--index-info'], fromPaths(entries));
}

export interface Merge {
  /** Where both sides changed a file against the first of these, the next is tried for that file. */
  bases: string[];
  ours: string;
  theirs: string;
  /** Says what conflicts. */
  fault: string;
}

export class Trees {
  readonly #scratch: Repository;

  constructor(
    readonly repository: Repository,
    folder: string,
  ) {
    const env = { GIT_INDEX_FILE: join(folder, 'trees') };
    this.#scratch = repository.with({ env, settings: ['core.sparseCheckout=false'] });
  }

  async of(commit: string | undefined): Promise<string> {
    return commit ? this.repository.text(['rev-parse', `${commit}^{tree}`]) : EMPTY_TREE;
  }

  async changes(from: string, to: string): Promise<Change[]> {
    const fields = await this.repository.list(['diff-tree', '-r', '-z', '--ignore-submodules=none', from, to]);
    return fields.flatMap((path, index) => {
      const [, mode = '', , id = '', status = ''] = fields[index - 1]?.split(' ') ?? [];
      return index % 2 === 1 ? { path, status, mode, id } : [];
    });
  }

  async changedPaths(from: string, to: string): Promise<string[]> {
    return (await this.changes(from, to)).map(({ path }) => path);
  }

  /** Nothing where the patch does not fit the tree. */
  async patched(tree: string, patch: Uint8Array): Promise<string | undefined> {
    if (patch.length === 0) return tree;
    await this.#scratch.bytes(['read-tree', tree]);
    const fits = await this.#scratch.succeeds(
      ['apply', '--cached', '--whitespace=nowarn', '--no-ignore-whitespace'],
      patch,
    );
    return fits ? this.#scratch.text(['write-tree']) : undefined;
  }

  /** `tree`, with these paths as `other` has them. */
  async taking(tree: string, paths: string[], other: string): Promise<string> {
    const wanted = new Set(paths);
    const changes = (await this.changes(tree, other)).filter(({ path }) => wanted.has(path));
    await this.#scratch.bytes(['read-tree', tree]);
    await applyChanges(this.#scratch, changes);
    return this.#scratch.text(['write-tree']);
  }

  /** Where it has `conflicts`, the tree holds their markers. */
  async tryMerge(base: string, ours: string, theirs: string): Promise<{ tree: string; conflicts?: string[] }> {
    if (base === ours || ours === theirs) return { tree: theirs };
    if (base === theirs) return { tree: ours };
    // git takes a base only as the parent of two commits.
    const parent = await this.repository.commit(base, [], 'base');
    const commits = await Promise.all([ours, theirs].map((tree) => this.repository.commit(tree, [parent], 'side')));
    const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...commits];
    const outcome = await this.repository.attempt(args);
    if (outcome.exitCode === 129) throw new UsageError('Merging the work with your own edits needs git 2.38 or later.');
    const [tree = '', ...paths] = toPaths(outcome.stdout);
    if (outcome.exitCode !== 1 || !tree) checked(args, outcome);
    return { tree, conflicts: outcome.exitCode === 0 ? undefined : paths };
  }

  async merge({ bases: [base = EMPTY_TREE, next, ...later], ...sides }: Merge): Promise<string> {
    const { tree, conflicts } = await this.tryMerge(base, sides.ours, sides.theirs);
    if (!conflicts) return tree;
    if (!next) throw new Conflict(sides.fault, conflicts);
    return this.merge({ ...sides, bases: [await this.taking(base, conflicts, next), ...later] });
  }
}
