import { pause } from '../../support/repeat.js';
import { blocksOf, type ModelRequest } from '../../testing/model-request.js';
import { bash, type ReplyBlock, say, toolCall } from '../../testing/replies.js';
import type { Script } from '../../testing/scripted-model.js';

export const PROMPT = 'Make the tests pass, and write the README.';
/** Stands for a real model's time to answer. */
export const THINKING_MS = 1000;

interface Step {
  /** What must have come back from the real commands before this step can be taken. */
  needs?: string;
  reply: ReplyBlock[];
}

const write = (path: string, content: string): ReplyBlock => toolCall('write_file', { path, content });

function steps(runTests: ReplyBlock): Step[] {
  return [
    { reply: [say('The tests are slow, so I start them first.'), runTests] },
    { reply: [say('Now the code.'), toolCall('read_file', { path: 'basket.js' })] },
    {
      reply: [
        say('The README does not depend on the tests.'),
        write('README.md', '# basket\n\n`total(items, discountPercent)` is a price in cents.\n'),
      ],
    },
    {
      needs: 'expected 900, got 990',
      reply: [
        say('The discount is taken off as cents, not as a percentage. I fix that, and test again.'),
        toolCall('edit_file', {
          path: 'basket.js',
          old_text: 'sum - discountPercent',
          new_text: 'sum * (1 - discountPercent / 100)',
        }),
        runTests,
      ],
    },
    { reply: [say('The fix belongs in a changelog.'), write('CHANGELOG.md', '- Discounts are percentages.\n')] },
    {
      reply: [
        say('And the README needs an example.'),
        toolCall('edit_file', {
          path: 'README.md',
          old_text: 'cents.\n',
          new_text: 'cents.\n\n    total([{ cents: 500, quantity: 2 }], 10) // 900\n',
        }),
      ],
    },
    {
      needs: 'ok   10% off',
      reply: [say('The tests pass. I fixed the discount in basket.js, and wrote the README and a changelog.')],
    },
  ];
}

function stepsTaken({ body }: ModelRequest): number {
  return body.messages.filter((message) => blocksOf(message).some(({ type }) => type === 'tool_use')).length;
}

/** The same steps either way. `blocking` only keeps the tests in the foreground. */
export function demoScript(blocking: () => boolean): Script {
  return async (request) => {
    const step = steps(bash('npm test', blocking() ? { run_in_background: false } : {}))[stepsTaken(request)];
    // Someone has sent a message from the page.
    if (!step) return 'The script of this demo ends here. With a key, `meanwhile serve` has a real model.';
    await pause(THINKING_MS);
    const hasWhatItNeeds = !step.needs || JSON.stringify(request.body.messages).includes(step.needs);
    if (hasWhatItNeeds) return step.reply;
    if (blocking() || request.notifications.length > 0) throw new Error(`the tests did not print "${step.needs}"`);
    return 'Nothing is left to do until the tests end.';
  };
}
