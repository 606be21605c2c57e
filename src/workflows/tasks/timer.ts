import { condition } from '@temporalio/workflow';
import { isLive } from '../../contract/status.js';
import type { TaskKind } from './kind.js';
import { labelOf, type TaskRow } from './row.js';

/** Resolves when the task has ended or its time is up. The deadline is in the row, and so outlives continue-as-new. */
export async function untilDeadline(task: TaskRow): Promise<void> {
  const { startedAt = 0, timeoutSeconds } = task;
  const left = Math.ceil(startedAt + (timeoutSeconds ?? 0) * 1000 - Date.now());
  await condition(() => !isLive(task), Math.max(1, left), { summary: labelOf(task) });
}

export const timerKind: TaskKind = {
  needsRunner: false,

  async attach(run, task) {
    await untilDeadline(task);
    run.tasks.end(task.key, { status: 'completed', startedAt: task.startedAt, endedAt: Date.now() });
  },

  async stop(run, { key, startedAt }) {
    run.tasks.end(key, { status: 'killed', startedAt, endedAt: Date.now() });
  },
};
