import { hasEnded } from '../contract/status.js';
import type { Batch } from '../domain/journal.js';
import { batchKey } from './journal.js';
import type { RunStore } from './run-store.js';

const HINT_EVERY = 16;

export async function writeBatches(data: RunStore, batches: Batch[]): Promise<void> {
  for (const batch of batches) {
    await data.store.put(batchKey(data, batch.seq), JSON.stringify(batch));
    if (batch.seq % HINT_EVERY === 0 || hasEnded(batch.snapshot)) await data.write('latest-batch', batch.seq);
  }
}
