// What `apply` keeps in the repository, under refs/meanwhile/RUN_ID/, so that the next one brings only what is new.
import type { Run } from '../../contract/responses.js';
import type { Repository } from '../git/repository.js';
import type { Local } from './local.js';
import type { Trees } from './trees.js';
import type { State, Work } from './work.js';

export interface Applied extends Work {
  /** The user's side before it. */
  before: Pick<Local, 'head' | 'branch' | 'tree'>;
  /** And after it. */
  after: State;
  /** The commit that was offered, where it met a conflict. */
  offered?: string;
}

/** An id may hold what a ref may not, such as two dots. */
export const nameOf = ({ id }: Run): string => `meanwhile/${id.replace(/\.(?=\.|$|lock$)/g, '%2E')}`;

export class Records {
  private constructor(
    private readonly repository: Repository,
    private readonly run: Run,
    /** Newest first. */
    readonly all: Applied[],
    private readonly number: number,
  ) {}

  static async read(repository: Repository, run: Run): Promise<Records> {
    const format = '--format=%(refname:lstrip=-1) %(contents:body)';
    const listed = await repository.text(['for-each-ref', format, `refs/${nameOf(run)}/`]);
    const numbers = [...listed.matchAll(/^\w+-(\d+) /gm)].map(([, number]) => Number(number));
    const all = [...listed.matchAll(/^applied-(\d+) (.+)$/gm)]
      .sort(([, a], [, b]) => Number(b) - Number(a))
      .map(([, , json = '']) => JSON.parse(json) as Applied & { createdAt: string })
      // A deleted run may have had the same id.
      .filter(({ createdAt }) => createdAt === run.createdAt);
    return new Records(repository, run, all, Math.max(0, ...numbers) + 1);
  }

  /** The run's states whose files have been written here. */
  get brought(): State[] {
    return this.all.flatMap(({ now, offered }) => (offered ? [] : now));
  }

  /** The last one that the user has not undone. */
  async standing(local: Local, trees: Trees): Promise<Applied | undefined> {
    for (const applied of this.all) if (await this.#stands(applied, local, trees)) return applied;
    return undefined;
  }

  /** Its tree is the files. Its parents are HEAD, the index, and the files that an undo may remove. Returns the ref. */
  async saveBefore({ head, staged, tree }: Local, nextTree: string): Promise<string> {
    const index = await this.repository.commit(staged, [head], 'The index');
    const parents = [head, index, await this.repository.commit(nextTree, [], 'The files afterwards')];
    return this.#keep('before', await this.repository.commit(tree, parents, `Before ${this.run.id} was applied`));
  }

  async add(applied: Applied): Promise<void> {
    const { start, now, before, after, offered } = applied;
    const held = (state: State): Promise<string> => this.repository.commit(state.tree, [state.head], 'Kept');
    // As parents, all that it names outlives `git gc`.
    const parents = [...(await Promise.all([start, now, before, after].map(held))), offered];
    const json = JSON.stringify({ ...applied, createdAt: this.run.createdAt });
    await this.#keep('applied', await this.repository.commit(now.tree, parents, `Applied ${this.run.id}\n\n${json}`));
  }

  async #keep(kind: string, commit: string): Promise<string> {
    const ref = `refs/${nameOf(this.run)}/${kind}-${this.number}`;
    await this.repository.bytes(['update-ref', ref, commit, '']);
    return ref;
  }

  async #stands({ before, after, offered }: Applied, local: Local, trees: Trees): Promise<boolean> {
    const { repository } = this;
    if (offered) return repository.isIn(offered, local.head);
    if (after.head !== before.head) {
      if (await repository.isIn(after.head, local.head)) return true;
      // Its commits were reset away, or are on another branch. Otherwise they were amended or rebased.
      if (local.branch !== before.branch || (await repository.isIn(local.head, before.head))) return false;
    }
    // It is undone where taking it back would change nothing.
    const { tree, conflicts } = await trees.tryMerge(after.tree, local.tree, before.tree);
    return !!conflicts || tree !== local.tree;
  }
}
