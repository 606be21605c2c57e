import type { Ref } from './ids.js';
import type { TurnInput } from './journal.js';
import type { Placement } from './run-config.js';

/** Where a run's conversation stood after a turn and its calls. */
export interface TurnEnd {
  turn: number;
  head?: Ref;
  /** The results and news that the model was to read next. */
  untold?: Omit<TurnInput, 'messages'>;
  /** The journal's batch of that moment. A start has none. */
  batch?: number;
  /** The first few of the tasks that had processes, and so may have been writing. */
  running?: string[];
}

/** Goes with a model call, and asks for a checkpoint of the turn before it. A lone runner needs no `placement`. */
export type CheckpointRequest = Pick<TurnEnd, 'batch' | 'running'> & { placement?: Placement };

export interface SaveAfterTurn {
  afterTurn: number;
  /** No task has processes, so only a call can change the workspace. */
  isQuiet: boolean;
}

/** A workspace as store/saved-workspace.ts keeps it. */
export interface Save {
  layers: Ref[];
  baseTree: string;
  /** The absolute paths under which commands knew the workspace. */
  roots: string[];
  savedAt: number;
  /** It was made after the run's last change on that runner. */
  isFinal: boolean;
}

/** With no `save`, the workspace is as its source makes it. */
export interface StoredCheckpoint extends TurnEnd {
  at: number;
  save?: Save;
}
