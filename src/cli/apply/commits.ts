// Puts a run's commits on top of the user's HEAD, as objects alone.
import type { Repository } from '../git/repository.js';
import type { Applied } from './records.js';
import type { Trees } from './trees.js';
import type { Work } from './work.js';

/** The same author, committer and message, byte for byte. A signature would no longer hold. */
async function copyOf(repository: Repository, commit: string, tree: string, parent: string): Promise<string> {
  const raw = (await repository.bytes(['cat-file', 'commit', commit])).toString('latin1');
  const end = raw.indexOf('\n\n');
  const kept = raw
    .slice(0, end)
    .split('\n')
    .filter((line) => /^(author|committer|encoding) /.test(line));
  const copy = [`tree ${tree}`, `parent ${parent}`, ...kept].join('\n') + raw.slice(end);
  return repository.text(['hash-object', '-t', 'commit', '-w', '--stdin'], Buffer.from(copy, 'latin1'));
}

/** Whether the run has rewritten commits that an apply brought, and that nothing has built on or pushed since. */
async function mayReplace(
  repository: Repository,
  head: string,
  { start, now }: Work,
  last?: Applied,
): Promise<boolean> {
  if (head !== last?.now.head || head !== last.after.head || !(await repository.isIn(start.head, now.head)))
    return false;
  const dropped = await repository.text(['rev-list', head, `^${now.head}`]);
  return dropped === (await repository.text(['rev-list', head, `^${now.head}`, '--not', '--remotes']));
}

/** Returns the new HEAD. It loses no commit of the user's. */
export async function addCommits(
  trees: Trees,
  head: string | undefined,
  work: Work,
  last?: Applied,
): Promise<string | undefined> {
  const { repository } = trees;
  const [since, tip] = [last?.now ?? work.start, work.now.head];
  if (!tip || tip === since.head) return head;
  if (!head) return tip;
  const isRewritten = !(await repository.isIn(since.head, tip));
  if (isRewritten && (await mayReplace(repository, head, work, last))) return tip;
  if (!isRewritten && (await repository.isIn(since.head, head)) && (await repository.isIn(head, tip))) return tip;

  const range = [tip, `^${head}`, ...(since.head ? [`^${since.head}`] : [])];
  const listed = await repository.text(['rev-list', '--reverse', '--topo-order', '--no-merges', '--parents', ...range]);
  let result = head;
  for (const [index, line] of listed.split('\n').filter(Boolean).entries()) {
    const [commit = '', parent] = line.split(' ');
    // What is new in a rewritten history is how it differs from the one that the user has.
    const base = await trees.of(isRewritten && index === 0 ? since.head : parent);
    const [ours, theirs] = await Promise.all([trees.of(result), trees.of(commit)]);
    // Both sides may have committed the edits that the run was given.
    const bases = [base, since.tree];
    const tree = await trees.merge({ bases, ours, theirs, fault: "The run's commits conflict with yours in" });
    if (tree !== ours || base === theirs) result = await copyOf(repository, commit, tree, result);
  }
  return result;
}
