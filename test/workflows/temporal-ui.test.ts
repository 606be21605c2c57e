// What Temporal UI shows, read through the calls that it makes itself.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { afterAll, expect, inject, test } from 'vitest';
import { bash, gate, say, toolCall, useApp } from '../support/harness.js';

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
  const { workflowId } = await run.get();
  await expect.poll(() => listed(`WorkflowId = "${workflowId}" AND MeanwhileStatus = "completed"`)).toHaveLength(1);
});

const listed = async (query) => {
  const found = [];
  for await (const { workflowId } of temporal.workflow.list({ query })) found.push(workflowId);
  return found;
};

test('the list is filtered by status, model and prompt, and the details say what a run waits for', async () => {
  const model = `listed-${randomUUID()}`;
  const replies = [[say('I will *look* at $A and --b.'), bash('echo --a "`true`"')], 'All is well.', 'Still well.'];
  const run = await app.start(replies, { model, prompt: 'Mend the gearbox', approvals: 'commands' });
  const { workflowId, url, pendingApprovals } = await run.wait();
  const withStatus = (status) => () =>
    listed(`MeanwhileModel = "${model}" AND MeanwhileStatus = "${status}" AND MeanwhilePrompt = "gearbox"`);
  await expect.poll(withStatus('needs_approval')).toEqual([workflowId]);
  const details = await detailsOf(await handleOf(run));
  expect(details).toContain('**Waits for:** a decision on ap\\_1\\_1\n\n**Call:** `` bash: echo --a "`true`" ``');
  expect(details).toContain('**Latest words:** I will \\*look\\* at \\$A and \\--b.');
  expect(details).toContain(`(<${url}>)`);
  expect(details).toMatch(/turn 1, [1-9]\d* tokens/);

  await app.client.decide(run.id, pendingApprovals[0].id, { approve: true });
  expect(await (await handleOf(run)).result()).toMatchObject({ status: 'completed', answer: 'All is well.' });
  await expect.poll(withStatus('completed')).toEqual([workflowId]);
  await run.say('And now?');
  await run.completes();
  const handle = await handleOf(run);
  expect(await (await handle.describe()).staticSummary()).toBe('Mend the gearbox → And now?');
  expect(await detailsOf(handle)).toContain('**Latest message:** And now?');
});

test('with no previews none of that has text, and a namespace with no attributes serves as well', async () => {
  await app.restart('SIGTERM', { MEANWHILE_PREVIEWS: 'false' });
  const script = () => [[say('Mum is the word.'), bash('echo mum')], 'Mum.', 'Mum.'];
  const run = await app.start(script(), { prompt: 'Mum.', approvals: 'commands' });
  const [{ id }] = (await run.wait()).pendingApprovals;
  const handle = await handleOf(run);
  const shown = [await detailsOf(handle), (await handle.describe()).searchAttributes];
  await app.client.decide(run.id, id, { approve: true });
  shown.push(await handle.result());
  await run.say('Mum.');
  await run.completes();
  shown.push(await detailsOf(handle), await (await handle.describe()).staticSummary());
  expect(JSON.stringify(shown)).toContain('MeanwhileStatus');
  expect(JSON.stringify(shown)).not.toMatch(/mum/i);

  const namespace = `plain-${randomUUID()}`;
  await temporal.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  await expect.poll(() => temporal.workflowService.countWorkflowExecutions({ namespace })).toBeDefined();
  await app.restart('SIGTERM', { TEMPORAL_NAMESPACE: namespace });
  await app.call([bash('true')]);
});
