import type { ModelReply } from '../../domain/activities.js';
import type { CallRef } from '../../domain/ids.js';
import type { CallPlan } from '../../domain/plans.js';
import type { ToolResult } from '../../domain/results.js';
import { failure } from '../../domain/results.js';
import type { RunContext } from '../run-context.js';
import { askApproval } from './approval.js';
import { checkBackground, killBackground, waitBackground, writeStdin } from './control-task.js';
import { useFile } from './execute.js';
import { type ReplyOrder, runBash } from './start-task.js';

/** Results that the workflow writes itself, such as the task table, travel in Temporal's payloads. */
const MAX_INLINE_CHARACTERS = 150_000;

/** Runs a reply's calls in order. Each gets a result, also those that an interrupt keeps from running. */
export async function runTools(run: RunContext, reply: ModelReply | undefined): Promise<void> {
  if (!reply) return;
  const order: ReplyOrder = { unstartedNames: new Set() };
  let inlineCharacters = 0;
  for (const [index, plan] of reply.calls.entries()) {
    const call = { reply: reply.head, index };
    run.record({ type: 'tool.call', call });
    if ('name' in plan && plan.name) order.unstartedNames.add(plan.name);
    const tooLong =
      inlineCharacters > MAX_INLINE_CHARACTERS
        ? failure('Not run: the results of this reply are too long.')
        : undefined;
    const result = tooLong ?? (await obstacleTo(run, plan, call)) ?? (await runTool(run, plan, call, order));
    inlineCharacters += JSON.stringify(result).length;
    run.state.inbox.results.push(result);
    run.record({ type: 'tool.result', call, result });
  }
  run.tasks.schedule();
}

async function obstacleTo(run: RunContext, plan: CallPlan, call: CallRef): Promise<ToolResult | undefined> {
  const denial = run.isDisturbed ? undefined : await askApproval(run, plan, call);
  if (denial || !run.isDisturbed) return denial;
  if (run.period.stop) return failure('Not run: the run was stopped.');
  return failure(run.period.placement ? 'Not run: the user interrupted.' : 'Not run: the runner was lost.');
}

async function runTool(run: RunContext, plan: CallPlan, call: CallRef, order: ReplyOrder): Promise<ToolResult> {
  // Consecutive background calls are scheduled together, so that their priorities count.
  if (plan.tool !== 'bash') run.tasks.schedule();
  switch (plan.tool) {
    case 'bash':
      return runBash(run, plan, call, order);
    case 'check_background':
      return checkBackground(run, plan);
    case 'wait_background':
      return waitBackground(run, plan);
    case 'kill_background':
      return killBackground(run, plan);
    case 'write_stdin':
      return writeStdin(run, plan, call);
    case 'invalid':
      return failure(plan.error);
    default:
      return useFile(run, plan, call);
  }
}
