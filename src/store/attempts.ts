// What the store knows of a run's attempts at model calls.
import type { Usage } from '../contract/responses.js';
import type { Snapshot } from '../domain/journal.js';
import { addUsage, usageSince } from '../domain/usage.js';
import type { Attempt, RunStore } from './run-store.js';

export type StoredAttempt = Attempt & { hasEnded?: boolean };

export async function readAttempt(data: RunStore, number: number): Promise<StoredAttempt> {
  const end = await data.find(`attempt-ends/${number}`);
  return end ? { ...end, hasEnded: true } : { ...(await data.find(`attempt-starts/${number}`)) };
}

/** With what was noted too late for the workflow, by workers that it took for dead and that were only held up. */
export async function wholeUsage(data: RunStore, { usage, openAttempts = {} }: Snapshot): Promise<Usage> {
  const late = await Promise.all(
    Object.entries(openAttempts).map(async ([number, counted]) =>
      usageSince(counted, (await readAttempt(data, Number(number))).usage ?? counted),
    ),
  );
  return late.reduce(addUsage, usage);
}
