// Work that runs beside the loop races it by microtasks, so one more `await` can reorder a workflow's commands in
// just one combination of calls. The released build therefore records many combinations, and today's must replay all.
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { replayHistories } from '../../src/testing/index.js';
import { bash, toolCall } from '../support/harness.js';
import { Installation } from './installation.js';

const AT_ONCE = 12;
const app = new Installation(['serve'], { MEANWHILE_FOREGROUND_SECONDS: '0.4', MEANWHILE_READY_SECONDS: '1' });
afterAll(() => app.close());

const service = bash('echo up; sleep 60', { name: 'a', service: true, notify_on: 'up' });
const CALLS = [
  service,
  bash('sleep 60', { service: true, notify_on: 'never' }),
  bash('true'),
  bash('sleep 0.7', { name: 'a' }),
  bash('true', { run_in_background: false }),
  bash('false', { run_in_background: true }),
  bash('true', { after: ['a'], lock: 'one' }),
  bash('head -1', { name: 'a', stdin: true, timeout_seconds: 1 }),
  toolCall('write_stdin', { task_id: 'a', text: 'hi\n' }),
  toolCall('check_background'),
  toolCall('check_background', { task_id: 'a' }),
  toolCall('wait_background', { timeout_seconds: 0.5 }),
  toolCall('kill_background', { task_id: 'a' }),
  toolCall('read_file', { path: 'file' }),
  toolCall('write_file', { path: 'file', content: '' }),
  toolCall('no_such_tool'),
];
const REQUESTS = [{}, { approvals: 'all' }, { setup: 'sleep 0.3', verify: { command: 'true' } }];
const ACTS = [
  () => {},
  (run) => run.say('More.'),
  (run) => run.say('Stop.', { interrupt: true }),
  (run) => app.client.cancel(run.id),
];

const anyRun = fc.record({
  replies: fc.array(fc.array(fc.constantFrom(...CALLS), { minLength: 1, maxLength: 4 }), {
    minLength: 2,
    maxLength: 3,
  }),
  request: fc.constantFrom(...REQUESTS),
  act: fc.constantFrom(...ACTS),
  actsAt: fc.integer({ min: 3, max: 20 }),
});

async function record({ replies, request, act, actsAt }) {
  const script = ({ turn }) => replies[turn] ?? 'Done.';
  const run = await app.start(script, { limits: { maxSeconds: 600 }, ...request });
  for await (const event of app.client.events(run.id)) {
    if (event.id === actsAt) await act(run);
    // An interrupt may have withdrawn it.
    if (event.type === 'approval.requested')
      await app.client.decide(run.id, event.approval.id, { approve: true }).catch(() => {});
  }
  const name = JSON.stringify({ replies, request, act: String(act) });
  return (await app.client.histories(run.id)).map((history) => ({ name, history }));
}

test('whatever the released build records, this one replays', { timeout: 600_000 }, async () => {
  await app.open();
  const runs = [
    ...CALLS.map((call) => ({ replies: [[service, call]], act: ACTS[0] })),
    ...fc.sample(anyRun, { seed: 20_261_226, numRuns: 60, unbiased: true }),
  ];
  const histories = [];
  const lane = async () => {
    while (runs.length > 0) histories.push(...(await record(runs.pop())));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  expect(histories.length).toBeGreaterThanOrEqual(CALLS.length + 60);
  expect((await replayHistories(histories)).filter(({ error }) => error)).toEqual([]);
});
