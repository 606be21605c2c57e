import type { Decision } from '../contract/requests.js';
import type { RunError } from '../contract/responses.js';
import type { StoredRun } from '../domain/activities.js';
import type { Snapshot } from '../domain/journal.js';
import { DEFAULT_LIMITS, type Placement, type RunConfig } from '../domain/run-config.js';
import { NO_USAGE } from '../domain/usage.js';
import type { Inbox } from './inbox.js';
import { type TaskRow, taskFrom } from './tasks/row.js';

export interface Stop {
  status: 'completed' | 'failed' | 'cancelled';
  error?: RunError;
  /** Messages after this one start the run again. */
  throughMessage: number;
}

/** What holds from a message that starts the run until the run ends. */
export interface Stint {
  hasBegun?: boolean;
  placement?: Placement;
  /** The latest epoch whose runner is known to be lost. */
  lostEpoch?: number;
  usedShell?: boolean;
  /** The model is owed a call even if nothing new has arrived. */
  modelHasFloor?: boolean;
  interrupted?: boolean;
  /** Nothing has been added to the transcript since it was compacted. */
  justCompacted?: boolean;
  unusableReplies?: number;
  outage?: { since: number; attempts: number };
  decision?: Decision;
  stop?: Stop;
}

/** All of a run's memory, as plain data of bounded size: continue-as-new hands it over whole. */
export interface RunState {
  snapshot: Snapshot;
  stint: Stint;
  /** What each user message starts afresh. */
  allowance: { turnsUsed: number; since: number };
  tasks: TaskRow[];
  inbox: Inbox;
  journal: { nextBatch: number; nextEventId: number };
}

export function stateFrom(config: RunConfig, { last, tasks }: StoredRun): RunState {
  const {
    untold,
    approval: _,
    ...snapshot
  }: Snapshot = last?.snapshot ?? {
    status: 'running',
    turn: 0,
    taskCount: 0,
    usage: NO_USAGE,
    limits: { ...DEFAULT_LIMITS, ...config.limits },
    messagesReceived: 0,
    messagesInTranscript: 0,
    messagesSettled: 0,
  };
  const unread = Array.from(
    { length: snapshot.messagesReceived - snapshot.messagesInTranscript },
    (_, index) => snapshot.messagesInTranscript + index + 1,
  );
  return {
    snapshot,
    stint: {},
    allowance: { turnsUsed: 0, since: Date.now() },
    tasks: tasks.map(taskFrom),
    inbox: {
      results: untold?.results ?? [],
      notices: untold?.notifications ?? [],
      notes: untold?.notes ?? [],
      messages: unread,
    },
    journal: { nextBatch: (last?.seq ?? 0) + 1, nextEventId: last ? last.firstEventId + last.events.length : 1 },
  };
}
