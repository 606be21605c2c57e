import { z } from 'zod';
import { seconds, TIMEOUT_HINTS, taskName } from './fields.js';
import { defineTool } from './tool.js';

export const waitBackgroundTool = defineTool({
  name: 'wait_background',
  description:
    'Block until one of the tasks ends, a notify_on text appears, or the user writes. Ending your turn waits just as well; use this for particular tasks, or with a timeout.',
  input: z.strictObject({
    task_ids: z.array(taskName).max(64).optional().describe('Ids or names. Default: all tasks but services.'),
    timeout_seconds: seconds.optional().describe('Stop waiting after this long. The tasks keep running.'),
  }),
  aliases: { task_id: 'task_ids', ids: 'task_ids', tasks: 'task_ids' },
  hints: TIMEOUT_HINTS,
  effect: 'none',
  plan: ({ task_ids, timeout_seconds }) => ({ shape: 'wait', tasks: task_ids, timeoutSeconds: timeout_seconds }),
});
