import type { CallRef } from '../../domain/ids.js';
import type { CallPlan } from '../../domain/plans.js';
import { CUT_SHORT, type ToolResult } from '../../domain/results.js';
import type { RunContext } from '../run-context.js';
import { needsRunner } from '../tasks/dispatch.js';
import type { TaskRow } from '../tasks/row.js';

export async function executeOnRunner(
  run: RunContext,
  { tool, preview }: CallPlan & { tool: string },
  call: CallRef,
): Promise<ToolResult> {
  const running = (): TaskRow[] => run.tasks.all.filter((task) => task.status === 'running' && needsRunner(task));
  const before = running();
  const input = { tool, call, key: `${run.snapshot.turn}-${call.index + 1}` };
  const { result, changed } = (await run.runner.callUnlessStopped('useFile', input, `${tool} ${preview}`)) ?? {
    result: CUT_SHORT,
  };
  if (changed) run.tasks.noteEdit(changed, [...before, ...running()]);
  return result;
}
