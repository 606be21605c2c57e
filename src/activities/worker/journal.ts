import { isLive } from '../../contract/status.js';
import { latestBatch, readTasks } from '../../store/journal.js';
import { MissingEntryError } from '../../store/store.js';
import type { Handlers } from '../harness.js';

export const journalActivities: Handlers<'loadRun' | 'writeJournal' | 'recallTasks'> = {
  async loadRun(data, { recentTasks }) {
    // Retried until the entry is back: with no state, the workflow could not even record a failure.
    const stall = (error: unknown): never => {
      throw error instanceof MissingEntryError ? new Error(error.message) : error;
    };
    const last = await latestBatch(data).catch(stall);
    const all = await readTasks(data, last).catch(stall);
    return { last, tasks: all.filter((task, index) => isLive(task) || index >= all.length - recentTasks) };
  },

  /** Every activity writes the batches that it carries. This one does nothing else. */
  async writeJournal() {},

  async recallTasks(data, { wanted }) {
    const all = await readTasks(data, await latestBatch(data));
    const found = new Set(
      wanted.map((idOrName) => all.findLast(({ id, name }) => id === idOrName || name === idOrName)),
    );
    return all.filter((task) => found.has(task));
  },
};
