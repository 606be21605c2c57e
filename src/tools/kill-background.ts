import { z } from 'zod';
import { TASK_ALIASES, taskId } from './fields.js';
import { defineTool } from './tool.js';

export const killBackgroundTool = defineTool({
  name: 'kill_background',
  description:
    'Stop a task and all that it started or left running, or take a queued one off the queue. Returns its output; no notification follows. Kill work that your edits have made pointless.',
  input: z.strictObject({ task_id: taskId }),
  aliases: TASK_ALIASES,
  effect: 'none',
  plan: ({ task_id }) => ({ shape: 'kill', task: task_id }),
});
