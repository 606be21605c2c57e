// A run and its sub-agents are separate workflows, so only the store knows what they have spent together.
import { exhaustedBudget } from '../../domain/limits.js';
import { ModelError } from '../../model/errors.js';
import { agentsOf, latestSnapshot, withUsageOf } from '../../store/agents.js';
import { type RunSpec, RunStore } from '../../store/run-store.js';

/** Throws where the tree may make no further model call. */
export async function checkTreeBudget({ store }: RunStore, { tree }: RunSpec): Promise<void> {
  if (!tree) return;
  const root = new RunStore(store, tree.root);
  const snapshot = await latestSnapshot(root);
  if (!snapshot?.limits.maxTokens && !snapshot?.limits.maxCostUsd) return;
  const reached = exhaustedBudget(snapshot.limits, await withUsageOf(store, await agentsOf(root), snapshot.usage));
  if (reached)
    throw new ModelError(reached.code, `${reached.message} ${tree.root.id} and its sub-agents share that limit.`);
}
