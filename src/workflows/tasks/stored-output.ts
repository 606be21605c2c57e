import { success, type ToolResult } from '../../domain/results.js';
import type { OutputRequest } from '../../domain/tasks.js';
import type { RunContext } from '../run-context.js';
import type { TaskRow } from './row.js';

/** The `readOutput` of a kind whose output comes with its ending. */
export async function readStoredOutput(run: RunContext, task: TaskRow, request: OutputRequest): Promise<ToolResult> {
  const ref = task.wholeOutput ?? task.output;
  if (!ref) return success();
  return run.activities.call('readStoredOutput', { ref, ...request }, { summary: `read output of ${task.id}` });
}
