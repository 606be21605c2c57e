// What Temporal UI shows, read through the calls that it makes itself.
import { Client, Connection } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { afterAll, expect, inject, test } from 'vitest';
import { bash, gate, toolCall, useApp } from '../support/harness.js';

const app = useApp();
const temporal = new Client({ connection: Connection.lazy({ address: inject('temporalAddress') }) });
afterAll(() => temporal.connection.close());

const handleOf = async (run) => temporal.workflow.getHandle((await run.get()).workflowId);
const detailsOf = async (handle) => (await handle.query('__temporal_workflow_metadata')).currentDetails;
const decoded = (payload) => payload && defaultPayloadConverter.fromPayload(payload);

test('a run shows its prompt, its task table, labelled activities and readable signals', async () => {
  const slow = gate();
  const run = await app.start(
    [
      [bash(`: '|<b>'; ${slow.wait}; echo last words`, { name: 'test', run_in_background: true })],
      [toolCall('write_file', { path: 'a.txt', content: 'a' }), bash('echo packed', { after: ['test'] })],
      'Waiting.',
      'Done.',
    ],
    { prompt: 'Fix [this](http://example.com)' },
  );
  await run.reaches('waiting');
  const handle = await handleOf(run);
  const description = await handle.describe();
  expect(await description.staticSummary()).toBe('Fix \\[this\\](http://example.com)');
  const details = await detailsOf(handle);
  expect(details).toContain('**waiting**: 2 of 2 tasks live');
  expect(details).toContain("| bg\\_0001 (test) | running | : '\\|\\<b\\>'; ");
  expect(details).toContain('| bg\\_0002 | queued | echo packed | after bg\\_0001 |');
  await expect
    .poll(async () => (await handle.describe()).raw.pendingActivities.map(({ activityType }) => activityType.name))
    .toEqual(['backgroundCommand']);

  slow.open();
  await run.completes();
  const { events } = await handle.fetchHistory();
  const labels = events
    .filter((event) => event.activityTaskScheduledEventAttributes)
    .map(({ userMetadata }) => decoded(userMetadata?.summary));
  expect(labels).not.toContain(undefined);
  expect(labels).toEqual(
    expect.arrayContaining(['model turn 3', 'write_file a.txt', expect.stringMatching(/^bg_0001 :/)]),
  );
  const ending = events
    .map((event) => event.workflowExecutionSignaledEventAttributes)
    .find((signal) => signal?.signalName === 'taskEnded');
  expect(decoded(ending.input.payloads[0])).toMatchObject({
    task: expect.stringMatching(/^bg_0001 /),
    status: 'completed',
    lastOutput: 'last words',
  });
});

test('the prompt is still shown after continue-as-new', async () => {
  await app.restart('SIGTERM', { MEANWHILE_MAX_HISTORY_EVENTS: '50' });
  const run = await app.start(({ turn }) => (turn < 8 ? [bash('true')] : 'Done.'), { prompt: 'Keep going.' });
  await run.completes();
  expect((await app.client.histories(run.id)).length).toBeGreaterThan(1);
  expect(await detailsOf(await handleOf(run))).toMatch(/^Keep going\./);
});
