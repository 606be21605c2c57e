import { z } from 'zod';
import { TASK_ALIASES, taskId } from './fields.js';
import { defineTool } from './tool.js';

export const checkBackgroundTool = defineTool({
  name: 'check_background',
  description:
    "Without task_id, list the tasks. With one, read its status and output, up to 50,000 characters a page. Use it when a notification's summary is not enough, or to read a service's log. Never call it to see whether a task has ended: you will be told.",
  input: z.strictObject({
    task_id: taskId.optional(),
    offset: z.int().nonnegative().optional().describe('Where to start in the output, as given by the previous page.'),
  }),
  aliases: TASK_ALIASES,
  effect: 'none',
  plan: ({ task_id, offset }) => ({ shape: 'check', task: task_id, offset }),
});
