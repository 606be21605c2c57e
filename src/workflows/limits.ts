import { condition } from '@temporalio/workflow';
import type { RunError } from '../contract/responses.js';
import { hasEnded } from '../contract/status.js';
import { totalTokens } from '../domain/usage.js';
import type { RunContext } from './run-context.js';

function reached(code: RunError['code'], limit: string, value: number): RunError {
  return { code, message: `The run reached limits.${limit} (${value}). A message with higher limits continues it.` };
}

/** The limit that forbids another model call, if one does. */
export function exhaustedLimit({ snapshot, state }: RunContext): RunError | undefined {
  const { maxTurns, maxTokens, maxCostUsd } = snapshot.limits;
  if (maxTurns && state.allowance.turnsUsed >= maxTurns) return reached('max_turns', 'maxTurns', maxTurns);
  if (maxTokens && totalTokens(snapshot.usage) >= maxTokens) return reached('max_tokens', 'maxTokens', maxTokens);
  if (maxCostUsd && (snapshot.usage.costUsd ?? 0) >= maxCostUsd)
    return reached('max_cost_usd', 'maxCostUsd', maxCostUsd);
  return undefined;
}

function deadlineOf({ snapshot, state, period }: RunContext): number | undefined {
  const { maxSeconds } = snapshot.limits;
  const counts = maxSeconds && !period.stop && !hasEnded(snapshot) && !snapshot.approval;
  return counts ? state.allowance.since + maxSeconds * 1000 : undefined;
}

/** Ends the run when `maxSeconds` is up, whatever it is doing. Never returns. */
export async function enforceDeadline(run: RunContext): Promise<never> {
  for (;;) {
    const deadline = deadlineOf(run);
    const moved = (): boolean => deadlineOf(run) !== deadline;
    if (deadline === undefined) await condition(moved);
    else if (!(await condition(moved, Math.max(1, Math.ceil(deadline - Date.now())))) && !moved()) {
      run.stop('failed', reached('max_seconds', 'maxSeconds', run.snapshot.limits.maxSeconds ?? 0));
    }
  }
}
