import type { CallRef, FileTool, ToolResult } from '../protocol.js';
import type { Run } from '../run.js';
import type { Task } from '../task.js';
import { RUNNER_LOST } from './result.js';

export async function useFile(
  run: Run,
  { tool, preview }: { tool: FileTool; preview: string },
  call: CallRef,
): Promise<ToolResult> {
  const running = (): Task[] => run.tasks.all.filter(({ status }) => status === 'running');
  const before = running();
  const input = { tool, call, key: `${run.snapshot.turn}-${call.index + 1}` };
  const { result, changed } = (await run.runner.call('useFile', input, `${tool} ${preview}`)) ?? {
    result: RUNNER_LOST,
  };
  if (changed) run.tasks.noteEdit(changed, [...before, ...running()]);
  return result;
}
