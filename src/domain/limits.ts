import type { Limits } from '../contract/requests.js';
import type { RunError, Usage } from '../contract/responses.js';
import { totalTokens } from './usage.js';

export function limitReached(code: RunError['code'], limit: string, value: number): RunError {
  return { code, message: `The run reached limits.${limit} (${value}). A message with higher limits continues it.` };
}

/** The limit on spending that forbids another model call, if one does. */
export function exhaustedBudget({ maxTokens, maxCostUsd }: Limits, usage: Usage): RunError | undefined {
  if (maxTokens && totalTokens(usage) >= maxTokens) return limitReached('max_tokens', 'maxTokens', maxTokens);
  if (maxCostUsd && (usage.costUsd ?? 0) >= maxCostUsd) return limitReached('max_cost_usd', 'maxCostUsd', maxCostUsd);
  return undefined;
}
