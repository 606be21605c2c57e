import type { Info } from '@temporalio/activity';
import { SHORTEST_HEARTBEAT_TIMEOUT_SECONDS } from '../domain/run-config.js';

/** A model call beats faster than the rest, as only the answer to a heartbeat can bring its cancellation. */
export const MODEL_HEARTBEAT_MS = 600;
const HEARTBEAT_MS = 1500;
const BEATS_IN_A_LONG_TIMEOUT = 4;
const CALL_THE_MODEL = ['callModel', 'compactContext'];

/** Each heartbeat is a write in Temporal. A run is given a longer timeout in order to have fewer. */
export function heartbeatPeriodMs({
  activityType,
  heartbeatTimeoutMs = 0,
}: Pick<Info, 'activityType' | 'heartbeatTimeoutMs'>): number {
  if (heartbeatTimeoutMs > SHORTEST_HEARTBEAT_TIMEOUT_SECONDS * 1000)
    return heartbeatTimeoutMs / BEATS_IN_A_LONG_TIMEOUT;
  return CALL_THE_MODEL.includes(activityType) ? MODEL_HEARTBEAT_MS : HEARTBEAT_MS;
}
