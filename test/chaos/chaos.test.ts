import { expect, test } from 'vitest';
import { hasPrograms } from '../support/programs.js';
import { startSplitStack } from '../support/split-stack.js';
import { startStack } from '../support/stack.js';
import { audit } from './audit.js';
import { runChaos } from './chaos.js';

const shapes = [['one machine', startStack], ...(hasPrograms('weed') ? [['split roles', startSplitStack]] : [])];

test.each(shapes)('a short chaos run has no fault: %s', { timeout: 420_000 }, async (_, start) => {
  const tally = await runChaos(start, { seed: 7, kills: 5, commands: 30, concurrency: 4 });
  expect(Object.entries(tally.faults).filter(([, details]) => details.length > 0)).toEqual([]);
  expect(tally.commands).toBeGreaterThanOrEqual(30);
});

test('the audit sees each kind of fault', () => {
  const notification = {
    text: '<status>completed</status><exit_code>99</exit_code><command>echo cmd-0-0 </command><summary></summary>',
  };
  const call = (turn) => [
    { id: turn, input: { command: `echo cmd-${turn}-0 ` } },
    { tool_use_id: turn, content: 'Task bg_0001 goes to the background. You will be notified when it ends.' },
  ];
  const transcript = [{ content: [...call(0), ...call(1), notification, notification] }];
  const kinds = new Set();
  audit(
    {
      id: 'x',
      ledger: 'cmd-0-0\ncmd-0-0\n',
      edits: '',
      transcript,
      heard: [],
      stored: [{ id: 1 }],
      messageWasSent: true,
    },
    { fault: (kind) => kinds.add(kind) },
  );
  expect([...kinds].sort()).toEqual([
    'commands run twice',
    'edits lost or doubled',
    'endings doubled',
    'endings lost',
    'endings wrong',
    'event streams wrong',
    'messages lost or doubled',
  ]);
});
