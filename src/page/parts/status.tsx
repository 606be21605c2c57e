import type { VNode } from 'preact';
import type { Run, RunStatus, TaskStatus } from '../../client/index.js';

export type Tone = 'busy' | 'idle' | 'warn' | 'good' | 'bad';
type Status = RunStatus | TaskStatus | 'needs_answer';

export const STATUSES: Record<Status, { words: string; tone: Tone }> = {
  needs_approval: { words: 'Needs approval', tone: 'warn' },
  needs_answer: { words: 'Needs an answer', tone: 'warn' },
  running: { words: 'Running', tone: 'busy' },
  waiting: { words: 'Waiting', tone: 'busy' },
  queued: { words: 'Queued', tone: 'idle' },
  completed: { words: 'Completed', tone: 'good' },
  failed: { words: 'Failed', tone: 'bad' },
  timeout: { words: 'Timed out', tone: 'bad' },
  lost: { words: 'Lost', tone: 'bad' },
  cancelled: { words: 'Cancelled', tone: 'idle' },
  killed: { words: 'Killed', tone: 'idle' },
  skipped: { words: 'Skipped', tone: 'idle' },
};

/** To the API a run with an open question is just running or waiting. */
export function statusOf({ status, pendingCalls }: Run): Status {
  return status !== 'needs_approval' && pendingCalls.some(({ tool }) => tool === 'ask_user') ? 'needs_answer' : status;
}

export const needsPerson = (run: Run): boolean => STATUSES[statusOf(run)].tone === 'warn';

export function StatusBadge({ status }: { status: Status }): VNode {
  return <span class={`badge ${STATUSES[status].tone}`}>{STATUSES[status].words}</span>;
}
