// Imported by workflow code: no zod, no Node modules.
import type { RunStatus, TaskStatus } from './responses.js';

export function hasEnded(run: { status: RunStatus }): boolean {
  return run.status === 'completed' || run.status === 'failed' || run.status === 'cancelled';
}

export function isLive(task: { status: TaskStatus }): boolean {
  return task.status === 'queued' || task.status === 'running';
}
