// Counted in the workflow, where each thing happens once: its meter is silent during replay.
import { metricMeter } from '@temporalio/workflow';
import type { Usage } from '../contract/responses.js';
import type { JournalEvent } from '../domain/journal.js';
import type { Inbox } from './inbox.js';

function count(name: string, description: string, amount: number, tags: Record<string, string> = {}): void {
  metricMeter.createCounter(`meanwhile_${name}_total`, undefined, description).add(amount, tags);
}

export function countEvent(event: JournalEvent): void {
  if (event.type === 'run.ended') count('runs_ended', 'Runs that ended', 1, { status: event.status });
  else if (event.type === 'task.ended') count('tasks_ended', 'Tasks that ended', 1, { status: event.task.status });
  else if (event.type === 'model.retry') count('model_retries', 'Model calls that are tried again', 1);
  else if (event.type === 'runner.lost') count('runs_moved', 'Runs that lost their runner', 1);
}

export function countTokens({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }: Usage): void {
  const kinds = {
    input: inputTokens,
    output: outputTokens,
    cache_read: cacheReadTokens,
    cache_write: cacheWriteTokens,
  };
  for (const [kind, amount] of Object.entries(kinds)) if (amount > 0) count('tokens', 'Model tokens', amount, { kind });
}

export function timeWake({ notices }: Inbox): void {
  const endedAt = notices.find(({ quiet }) => !quiet)?.task.endedAt;
  if (endedAt === undefined) return;
  const description = "From a command's exit until its idle run wakes";
  metricMeter
    .createHistogram('meanwhile_wake_latency_milliseconds', 'int', undefined, description)
    .record(Math.max(0, Date.now() - endedAt));
}
