import { z } from 'zod';
import { withoutNul } from '../contract/fields.js';
import { TASK_ALIASES, taskId } from './fields.js';
import { defineTool } from './tool.js';

export const checkBackgroundTool = defineTool({
  name: 'check_background',
  description:
    "Without task_id, list the tasks. With one, read its status and its output, up to 49,000 bytes a page. Use it when a notification was cut, or for a service's log. Never call it to see whether a task has ended: you will be told.",
  input: z.strictObject({
    task_id: taskId.optional(),
    offset: z.int().optional().describe('The byte to start at. Negative: so many bytes before the end.'),
    pattern: withoutNul
      .min(1)
      .max(500)
      .regex(/^.*$/, 'must be one line')
      .optional()
      .describe('A regular expression: show only the lines that match, with two around each.'),
  }),
  aliases: TASK_ALIASES,
  effect: 'none',
  plan: ({ task_id, offset, pattern }) => ({ shape: 'check', task: task_id, offset, pattern }),
});
