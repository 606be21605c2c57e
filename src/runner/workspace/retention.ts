import { hasEnded } from '../../contract/status.js';
import { Catalog } from '../../store/catalog.js';
import { isSettled, latestBatch } from '../../store/journal.js';
import type { Services } from '../../store/services.js';
import type { Workspaces } from './workspaces.js';

/** Moves the workspaces of runs that ended more than `days` ago into the store, and removes their task folders. */
export async function retireOldRuns(workspaces: Workspaces, days: number, { store, log }: Services): Promise<void> {
  for (const { run } of await workspaces.home.all()) {
    const data = new Catalog(store).dataOf(run);
    const isDue = async (): Promise<boolean> => {
      const batch = await latestBatch(data);
      return (
        !!batch &&
        hasEnded(batch.snapshot) &&
        Date.now() - batch.at >= days * 86_400_000 &&
        (await isSettled(data, batch))
      );
    };
    await workspaces
      .release(data, isDue)
      .catch((err: unknown) => log.warn({ runId: run.id, err }, 'could not retire a workspace'));
  }
}
