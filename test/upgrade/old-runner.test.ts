// An upgrade leaves busy runners as they are, so today's worker must be able to work with the released one.
import { afterAll, expect, test } from 'vitest';
import { bash, scratchFolder, toolCall } from '../support/harness.js';
import { Installation } from './installation.js';

const app = new Installation(['api', 'worker', 'runner'], { MEANWHILE_STORE: scratchFolder() });
afterAll(() => app.close());

test('a new run works on a released runner, and is told what that cannot do', async () => {
  await app.open();
  await app.upgrade(() => {}, ['runner']);
  const read = (path) => toolCall('read_file', { path });
  const run = await app.start(
    [
      [
        bash('echo slow', { name: 'task', run_in_background: true }),
        bash('sed -i s/a/A/ a'),
        toolCall('wait_background'),
      ],
      [
        read('a'),
        read('b'),
        toolCall('check_background', { task_id: 'task' }),
        toolCall('search_files', { pattern: 'b' }),
        toolCall('write_file', { file_path: 'b', content: 'lost' }),
        toolCall('check_background', { task_id: 'task', offset: -2 }),
      ],
      'Done.',
    ],
    { workspace: { files: { a: 'a', b: 'b' } } },
  );
  await run.completes();
  expect(run.requests[2].results.map(({ isError, text }) => isError || text)).toEqual([
    'A',
    'b',
    expect.stringContaining('\nslow\n'),
    true,
    true,
    true,
  ]);
  expect(await run.file('b')).toBe('b');
});
