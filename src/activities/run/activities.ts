import { isLive } from '../../contract/status.js';
import { latestBatch, readTasks } from '../../store/journal.js';
import type { Handlers } from '../harness.js';

export const journalActivities: Handlers<'loadRun' | 'writeJournal' | 'recallTasks'> = {
  async loadRun(data, { recentTasks }) {
    const last = await latestBatch(data);
    const all = await readTasks(data, last);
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
