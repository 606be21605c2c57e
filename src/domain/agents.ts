import type { CallRef, RunKey } from './ids.js';

export const AGENT_KIND = 'agent';

/** Whose task a sub-agent is. */
export interface ParentLink {
  run: RunKey;

  /** Of the task. */
  key: string;
  taskId: string;
  /** The run at the top of the tree, whose limits they all share. */
  root: RunKey;
  /** There are several runners to choose from. */
  isInPool: boolean;
}

/** An approval or an answer that a sub-agent waits for, as each of its ancestors shows it. */
export interface Ask {
  /** `RUN_ID:` and the id that it has in that run. */
  id: string;
  run: RunKey;
  /** Each ancestor has a copy of the reply. */
  call: CallRef;
  /** The key of the task that is to be answered. An approval has none. */
  taskKey?: string;
}

/** `via` is the key of the task through which it came. */
export type ForwardedAsk = Ask & { via: string; isAnnounced?: boolean };

export interface AgentNews {
  /** Counts up, so that news which comes late changes nothing. */
  version: number;
  asks: Ask[];
  /** By id: the approvals that have been decided since the last news. */
  decided?: Record<string, 'approved' | 'denied' | 'withdrawn'>;
}

export const isApproval = ({ taskKey }: Ask): boolean => taskKey === undefined;

export const askId = ({ id }: RunKey, ownId: string): string => `${id}:${ownId}`;

/** Nothing for an id that is the run's own. */
export function readAskId(id: string): { runId: string; ownId: string } | undefined {
  const [, runId, ownId] = /^([\w.-]+):(bg_\d+|ap_\d+_\d+)$/.exec(id) ?? [];
  return runId && ownId ? { runId, ownId } : undefined;
}
