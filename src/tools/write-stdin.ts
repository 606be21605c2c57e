import { z } from 'zod';
import { TASK_ALIASES, taskId } from './fields.js';
import { defineTool } from './tool.js';

export const writeStdinTool = defineTool({
  name: 'write_stdin',
  description:
    'Send text to a task that was started with stdin: true. If it is running, returns what it prints next, up to its first pause.',
  input: z.strictObject({
    task_id: taskId,
    text: z.string().describe('Sent as is: end it with a newline to finish a line.'),
    close: z.boolean().optional().describe('Close stdin after the text.'),
  }),
  aliases: { ...TASK_ALIASES, input: 'text', chars: 'text' },
  effect: 'execute',
  plan: ({ task_id, close }) => ({ shape: 'input', task: task_id, close }),
});
