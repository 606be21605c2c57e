import { z } from 'zod';
import { newTaskName, seconds, taskName } from './fields.js';
import { defineTool } from './tool.js';

const title = (count: number): string => `timer of ${count} s`;

export const setTimerTool = defineTool({
  name: 'set_timer',
  description:
    'Start a task that ends after so many seconds, up to a week. Use it in place of sleep, to look again at something outside that cannot notify you.',
  input: z.strictObject({
    seconds,
    name: newTaskName.optional(),
    after: z.array(taskName).max(64).optional().describe('Tasks that must succeed before it starts.'),
  }),
  effect: 'none',
  plan: ({ seconds, name, after }) => ({
    shape: 'start',
    kind: 'timer',
    mode: 'background',
    preview: title(seconds),
    timeoutSeconds: seconds,
    name,
    after,
  }),
  taskTitle: ({ seconds }) => title(seconds),
});
