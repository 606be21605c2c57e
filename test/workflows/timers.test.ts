import { expect, test } from 'vitest';
import { bash, gate, toolCall, useApp } from '../support/harness.js';

const app = useApp({ MEANWHILE_MAX_HISTORY_EVENTS: '50' });
const timer = (seconds, more) => toolCall('set_timer', { seconds, ...more });

test('a timer starts after what it names, holds back what names it, and is told once', async () => {
  const build = gate();
  const calls = [
    bash(build.wait, { name: 'build', run_in_background: true }),
    timer(0.3, { name: 'pause', after: ['build'] }),
    bash('echo looked', { after: ['pause'] }),
  ];
  const run = await app.start([calls, 'Waiting.', 'Done.']);
  await run.tasksAre('running', 'queued', 'queued');
  await run.reaches('waiting');
  build.open();
  await run.completes();
  const [built, paused, looked] = await run.tasks();
  expect(paused).toMatchObject({ kind: 'timer', command: 'timer of 0.3 s', status: 'completed', exitCode: null });
  expect(Date.parse(looked.startedAt) - Date.parse(built.endedAt)).toBeGreaterThanOrEqual(290);
  expect(run.notifications.map(({ task_id }) => task_id)).toEqual(['bg_0001', 'bg_0002', 'bg_0003']);
});

test('a timer keeps its deadline across continue-as-new, is labelled, takes no place, and can be killed', async () => {
  const steps = Array.from({ length: 8 }, () => [bash('true', { run_in_background: false })]);
  const run = await app.start([[timer(86_400), timer(86_400)], ...steps, 'Waiting.', 'Still.', 'Done.'], {
    limits: { maxParallelTasks: 1 },
  });
  await run.reaches('waiting');
  await run.tasksAre('running', 'running');
  const starts = (await app.client.histories(run.id))
    .flatMap(({ events }) => events)
    .filter(
      ({ userMetadata }) => userMetadata && atob(userMetadata.summary?.data ?? '') === '"bg_0001 timer of 86400 s"',
    );
  const ends = starts.map(
    ({ eventTime, timerStartedEventAttributes: { startToFireTimeout } }) =>
      Date.parse(eventTime) + Number.parseFloat(startToFireTimeout) * 1000,
  );
  expect(starts.length).toBeGreaterThan(1);
  const lengths = starts.map((start) => Number.parseFloat(start.timerStartedEventAttributes.startToFireTimeout));
  expect(lengths.at(-1)).toBeLessThan(lengths[0]);
  expect(Math.min(...ends)).toBeGreaterThanOrEqual(Date.parse((await run.tasks())[0].startedAt) + 86_400_000);

  await app.client.killTask(run.id, 'bg_0001');
  await run.requested(11);
  await app.client.cancel(run.id);
  await run.tasksAre('killed', 'killed');
  expect(run.notifications).toMatchObject([{ task_id: 'bg_0001', status: 'killed', reason: 'the user killed it' }]);
});
