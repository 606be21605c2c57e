// Enters the runs that the first release stored into the lists. It only adds, so it can be cut off anywhere, and
// several processes can do it at once, beside runs that are going on.
import type { Logger } from 'pino';
import { Catalog, POSITIONS } from '../store/catalog.js';
import { getJson, type Store, unlessDamaged } from '../store/store.js';
import { groupsOf, mapInGroups } from '../support/groups.js';
import { readStanding } from './standing.js';

const BUILT = 'lists/built';
/** The last position that is done. */
const PROGRESS = 'lists/progress';
const RUNS_BETWEEN_NOTES = 256;

export async function areListsBuilt(store: Store): Promise<boolean> {
  return (await store.get(BUILT)) !== undefined;
}

async function enter(catalog: Catalog, position: string): Promise<void> {
  const record = await catalog.findAt(position).catch(unlessDamaged);
  if (!record) return;
  const { lists } = catalog;
  const standing = await readStanding(catalog.dataOf(record.config.run)).catch(unlessDamaged);
  await Promise.all([
    lists.addLasting(record),
    standing ? lists.announceStatus(record, standing.latest, standing.status) : lists.announceDamage(record),
  ]);
}

/** That is so where the first release has had the store again since the lists were built. */
async function isNewestRunUnlisted(catalog: Catalog): Promise<boolean> {
  const [position] = await catalog.store.pageOfSet(POSITIONS, '', 1);
  const record = position && (await catalog.findAt(position).catch(unlessDamaged));
  return !!record && !(await catalog.lists.has(record));
}

/** Returns once they are built, or soon after `signal` aborts. It goes on from where it was cut off. */
export async function buildLists(store: Store, log: Logger, signal: AbortSignal): Promise<void> {
  const catalog = new Catalog(store);
  if (await areListsBuilt(store)) {
    if (!(await isNewestRunUnlisted(catalog))) return;
    await store.remove(PROGRESS);
    await store.remove(BUILT);
  }
  const done = (await getJson<string>(store, PROGRESS).catch(unlessDamaged)) ?? '';
  const positions = (await store.list(POSITIONS)).filter((position) => position > done);
  if (positions.length > 0) log.info({ runs: positions.length }, 'building the index of runs');
  for (const group of groupsOf(positions, RUNS_BETWEEN_NOTES)) {
    if (signal.aborted) return;
    await mapInGroups(group, (position) => enter(catalog, position));
    await store.put(PROGRESS, JSON.stringify(group.at(-1)));
  }
  await store.put(BUILT, '');
  await store.remove(PROGRESS);
  if (positions.length > 0) log.info('the index of runs is built');
}
