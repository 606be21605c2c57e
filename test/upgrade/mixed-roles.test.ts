// Runners are upgraded apart from workers, so each of today's must work with the other as it was released.
import { afterAll, expect, test } from 'vitest';
import { replayHistories } from '../../src/testing/index.js';
import { bash, gate, scratchFolder, toolCall } from '../support/harness.js';
import { Installation } from './installation.js';

const app = new Installation(['api', 'worker', 'runner'], {
  MEANWHILE_STORE: scratchFolder(),
  MEANWHILE_FOREGROUND_SECONDS: '3',
});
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

test("what a released worker records with today's runner replays", async () => {
  await app.upgrade(() => {}, ['api', 'worker']);
  const slow = gate();
  const calls = [bash('seq 20000'), bash(slow.wait)];
  const run = await app.start(({ turn }) => (turn === 0 ? calls : 'Waiting.'), { verify: { command: 'true' } });
  await run.reaches('waiting');
  slow.open();
  await run.completes();
  const [history] = await app.client.histories(run.id);
  expect(await replayHistories([{ name: 'mixed', history }])).toMatchObject([{ error: undefined }]);
});
