// Brings a run's work into the user's repository. All is merged among git's objects before anything is changed.
import type { MeanwhileClient } from '../../client/client.js';
import type { Run } from '../../contract/responses.js';
import { hasEnded } from '../../contract/status.js';
import { UsageError } from '../../support/errors.js';
import { printable } from '../format.js';
import { nameSome, type Repository, requireRepository, withScratch } from '../git/repository.js';
import { addCommits } from './commits.js';
import { Checkout, type Local } from './local.js';
import { type Applied, nameOf, Records } from './records.js';
import { Conflict, EMPTY_TREE, Trees } from './trees.js';
import { download, type State, type Work, workOf } from './work.js';

/**
 * The files that the run was given, as a base for the index. Where an earlier draft of one is staged, that draft stands
 * in its place: otherwise it would read as a staged removal of the later edits.
 */
async function baseForIndex(trees: Trees, local: Local, given: string): Promise<string> {
  const edited = new Set(await trees.changedPaths(await trees.of(local.head), given));
  // What was staged afterwards is in the files too, and so adds nothing to them.
  const { tree } = await trees.tryMerge(given, local.tree, local.staged);
  const drafts = (await trees.changedPaths(local.tree, tree)).filter((path) => edited.has(path));
  return trees.taking(given, drafts, local.staged);
}

/** The user's commits, index and files, each merged with the run's. */
async function merged(trees: Trees, local: Local, work: Work, last?: Applied): Promise<Local> {
  const given = (last?.now ?? work.start).tree;
  const tree = await trees.merge({
    bases: [given],
    ours: local.tree,
    theirs: work.now.tree,
    fault: "The run's edits conflict with yours in",
  });
  const head = await addCommits(trees, local.head, work, last);
  if (head === local.head) return { head, staged: local.staged, tree };
  const staged = await trees.merge({
    // The run may have committed what was staged, and changed it further.
    bases: [await trees.of(local.head), await baseForIndex(trees, local, given)],
    ours: local.staged,
    theirs: await trees.of(head),
    fault: "The run's commits conflict with what you have staged in",
  });
  return { head, staged, tree };
}

/** Makes a branch of the run's commits and what it left uncommitted. It never moves one that exists. */
async function offer(trees: Trees, run: Run, { head, tree }: State): Promise<{ branch: string; commit: string }> {
  const { repository } = trees;
  const commit =
    head && tree === (await trees.of(head))
      ? head
      : await repository.commit(tree, [head], `What ${run.id} left uncommitted`, new Date(run.createdAt));
  // git cannot have a branch below another.
  const isTaken = await repository.succeeds(['show-ref', '--verify', 'refs/heads/meanwhile']);
  const name = isTaken ? nameOf(run).replace('/', '-') : nameOf(run);
  for (let number = 1; ; number++) {
    const branch = name + (number > 1 ? `-${number}` : '');
    const existing = await repository.ask(['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`]);
    if (!existing) await repository.bytes(['update-ref', `refs/heads/${branch}`, commit, '']);
    if (!existing || existing === commit) return { branch, commit };
  }
}

async function describe(repository: Repository, before: Local, after: Local): Promise<string> {
  const range = after.head && [after.head, ...(before.head ? [`^${before.head}`] : [])];
  const commits = range && (await repository.text(['rev-list', '--reverse', '--oneline', '--abbrev-commit', ...range]));
  const files = await repository.text(['diff-tree', '-r', '-M', '--stat', '--stat-count=30', before.tree, after.tree]);
  return printable([commits, files].filter(Boolean).join('\n'));
}

/** The files whose uncommitted changes are gone whole, as after a `git stash` or `git clean` in the run. */
async function dropped(trees: Trees, before: Local, after: Local): Promise<string[]> {
  const head = await trees.of(before.head);
  const kept = new Set(await trees.changedPaths(head, after.tree));
  return (await trees.changedPaths(head, before.tree)).filter((path) => !kept.has(path));
}

/** Prints what it did. Returns false where a conflict kept it from changing anything. */
export async function applyRun(client: MeanwhileClient, id: string, folder = process.cwd()): Promise<boolean> {
  const repository = await requireRepository(folder, 'apply');
  const operation = await repository.operationUnderWay();
  if (operation) throw new UsageError(`${operation} is under way. Finish or abort it first.`);
  const run = await client.getRun(id);
  if (!hasEnded(run)) console.error(`${id} has not ended. This is its work so far.`);
  const downloaded = await download(client, id, repository);

  return withScratch(async (scratch) => {
    const trees = new Trees(repository, scratch);
    const [checkout, records] = await Promise.all([Checkout.read(trees, scratch), Records.read(repository, run)]);
    const local = checkout.state;
    const guesses = [records.all[0]?.start.tree ?? EMPTY_TREE, await trees.of(local.head), local.tree];
    const work = await workOf(downloaded, trees, guesses);
    for (const { tree } of [work.start, ...records.brought]) await checkout.includeFilesOf(tree);
    const last = await records.standing(local, trees);
    const record = { ...work, before: local };

    let next: Local;
    try {
      next = await merged(trees, local, work, last);
      await checkout.checkRoomFor(next.tree);
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      const { branch, commit } = await offer(trees, run, { ...work.now, head: work.now.head ?? work.start.head });
      if (records.all[0]?.offered !== commit)
        await records.add({ ...record, after: { tree: local.tree }, offered: commit });
      console.error(`${error.message} ${nameSome(error.paths)}`.trim());
      console.log(
        `Nothing was changed. The work is on the branch ${branch}: commit yours, and \`git merge ${branch}\`.`,
      );
      const ignored = await checkout.inTheWayOf(work.now.tree);
      if (ignored.length > 0) console.log(`First move these away, or git will overwrite them: ${nameSome(ignored)}`);
      return false;
    }

    if (next.head === local.head && next.tree === local.tree) {
      console.log(`Nothing to apply: ${id} has no work that you lack.`);
      return true;
    }
    await checkout.write(next, `meanwhile apply ${id}`, async () => {
      console.log(`Your earlier state is saved as ${await records.saveBefore(local, next.tree)}`);
    });
    await records.add({ ...record, after: next });
    console.log(`Applied ${id}:\n${await describe(repository, local, next)}`);
    const lost = await dropped(trees, local, next);
    if (lost.length > 0)
      console.log(`The run dropped what was uncommitted in these; your earlier state has it: ${nameSome(lost)}`);
    return true;
  });
}
