import { z } from 'zod';
import { DEFAULT_ANSWER_SECONDS } from '../contract/constants.js';
import { words } from '../contract/fields.js';
import { preview } from '../support/text.js';
import { defineTool } from './tool.js';

export const askUserTool = defineTool({
  name: 'ask_user',
  description:
    'Ask the user what only they can decide. It becomes a task, and their answer is its notification. That can take hours: meanwhile do what does not depend on it, and then end your turn.',
  input: z.strictObject({
    question: words.max(10_000),
    options: z.array(z.string().min(1).max(500)).max(20).optional().describe('Suggestions. They may answer otherwise.'),
  }),
  aliases: { choices: 'options' },
  effect: 'none',
  isOffered: ({ questions }) => questions === true,
  plan: ({ question }) => ({
    shape: 'start',
    kind: 'question',
    mode: 'background',
    preview: preview(question),
    timeoutSeconds: DEFAULT_ANSWER_SECONDS,
    showsAllOutput: true,
  }),
  taskTitle: ({ question }) => question,
});
