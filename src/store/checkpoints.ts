// A run's latest ending is not stored as a checkpoint until the run goes on, so that ending costs no save.
import type { StoredCheckpoint } from '../domain/checkpoints.js';
import type { Batch } from '../domain/journal.js';
import { latestBatch, readBatch } from './journal.js';
import type { RunStore } from './run-store.js';
import { latestSave } from './saved-workspace.js';

/** Saves the workspace where it has stayed on a lone runner. */
export type SaveNow = (data: RunStore) => Promise<void>;

/** Only while nothing has happened in the workspace since `batch`, which ended the run. */
export async function checkpointOfEnding(data: RunStore, batch: Batch, saveNow?: SaveNow): Promise<StoredCheckpoint> {
  const { turn, head, untold, isSaved } = batch.snapshot;
  if (!isSaved) await saveNow?.(data);
  return { turn, head, untold, batch: batch.seq, at: batch.at, save: await latestSave(data) };
}

/** The run's ending, where nothing has followed it but the messages that start it again. */
async function untouchedEnding(data: RunStore): Promise<Batch | undefined> {
  let batch = await latestBatch(data);
  while (batch && !batch.events.some(({ type }) => type === 'run.ended')) {
    const isStarting = batch.events.every(({ type }) => type === 'user.message' || type === 'run.status');
    batch = isStarting && batch.seq > 1 ? await readBatch(data, batch.seq - 1) : undefined;
  }
  return batch;
}

/** Before anything changes the workspace or the last save of a run that may have ended. */
export async function keepEnding(data: RunStore, saveNow?: SaveNow): Promise<void> {
  const batch = await untouchedEnding(data);
  if (!batch || (await data.find(`checkpoints/${batch.snapshot.turn}`))) return;
  await data.create(`checkpoints/${batch.snapshot.turn}`, await checkpointOfEnding(data, batch, saveNow));
}
