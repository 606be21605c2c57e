import type { CommandInput } from '../../domain/activities.js';
import type { RunKey } from '../../domain/ids.js';

/** On disk from before a background command starts until Temporal has accepted its ending. */
export interface WatchEntry extends CommandInput {
  run: RunKey;
  workflowId: string;
}
