import type { TaskStatus } from '../contract/responses.js';
import type { CallRef, Ref } from './ids.js';
import type { StoredInstructions } from './results.js';

export type TaskSource = CallRef | 'setup' | 'verify';

/** A task as the journal records it. */
export interface TaskRecord {
  /** Unique in the run. It names a command's folder on the runner. */
  key: string;
  id: string | null;
  /** Default: a command. */
  kind?: string;
  name?: string;
  source: TaskSource;
  preview: string;
  status: TaskStatus;
  exitCode?: number;
  reason?: string;
  after?: string[];
  lock?: string;
  service?: boolean;
  startedAt?: number;
  endedAt?: number;
  /** What the model reads of its ending. */
  output?: Ref;
}

export interface Ending {
  status: Exclude<TaskStatus, 'queued' | 'running'>;
  exitCode?: number;
  reason?: string;
  startedAt?: number;
  endedAt: number;
  output?: Ref;
  lastOutput?: string;
}

/** Something about a task that the model has not been told. */
export interface Notification {
  task: TaskRecord;
  output?: Ref;
  /** The files that the file tools changed while it ran. */
  edited?: string[];
  instructions?: StoredInstructions[];
}
