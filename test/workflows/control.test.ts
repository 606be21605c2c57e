import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { Client, Connection } from '@temporalio/client';
import { Webhook } from 'standardwebhooks';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { listen } from '../../src/server/listen.js';
import { isAlive } from '../../src/support/processes.js';
import { bash, deferred, gate, never, say, toolCall, useApp } from '../support/harness.js';

const app = useApp({
  MEANWHILE_WEBHOOK_ALLOW_PRIVATE: 'true',
  MEANWHILE_PRICES: JSON.stringify({ priced: { input: 1, output: 10, cacheRead: 0.1, cacheWrite: 2 } }),
});
const write = (path) => toolCall('write_file', { path, content: 'x' });
const background = (command) => bash(command, { run_in_background: true });

describe('setup and verify', () => {
  test('setup runs while the model reads; its commands wait for it', async () => {
    const installing = gate();
    const run = await app.start([[write('a')], [bash('cat deps')], 'Done.'], {
      setup: `${installing.wait}; echo installed > deps`,
    });
    await run.requested(2);
    expect(await run.tasks()).toMatchObject([{ id: 'bg_0001', name: 'setup', status: 'running' }]);
    installing.open();
    await run.completes();
    expect(run.requests[2]).toMatchObject({
      results: [{ text: 'installed\n' }],
      notifications: [{ name: 'setup', status: 'completed' }],
    });
  });

  test('a failed setup skips what waited for it, and lets the model mend things', async () => {
    const installing = gate();
    const run = await app.start([[background('touch ran')], 'Waiting.', [bash('ls; echo free')], 'Done.'], {
      setup: `${installing.wait}; false`,
    });
    await run.reaches('waiting');
    installing.open();
    await run.completes();
    expect(await run.statuses()).toEqual(['failed', 'skipped']);
    expect(run.results[1].text).toBe('free\n');
  });

  test('a setup that was cut short runs again when the run is continued', async () => {
    const installing = gate();
    const run = await app.start(() => 'Waiting.', { setup: installing.wait });
    await installing.reached();
    await app.client.cancel(run.id);
    await run.reaches('cancelled');
    installing.open();
    await run.say('Go on.');
    await run.completes();
    expect(await run.statuses()).toEqual(['killed', 'completed']);
  });

  test('a service that fails during verification is reported before the run completes', async () => {
    const [serving, checking] = [gate(), gate()];
    const run = await app.start([[bash(`${serving.wait}; false`, { service: true })], 'Done.', 'Seen.'], {
      verify: { command: checking.wait },
    });
    await checking.reached();
    serving.open();
    await run.tasksAre('failed', 'running');
    checking.open();
    expect((await run.completes()).result).toBe('Seen.');
  });

  test('a failed verification goes back to the model, and a passed one completes the run', async () => {
    const run = await app.start(['Done, I think.', [write('fixed')], 'Done now.'], {
      verify: { command: 'cat fixed' },
    });
    expect(await run.completes()).toMatchObject({
      result: 'Done now.',
      verification: { status: 'passed', exitCode: 0, attempts: 2 },
    });
    expect(run.notifications).toMatchObject([
      { name: 'verify', status: 'failed', summary: expect.stringContaining('No such file') },
    ]);
  });

  test('after the last attempt the run fails', async () => {
    const run = await app.start(['Done.', 'Really.'], { verify: { command: 'exit 7', maxAttempts: 2 } });
    expect((await run.failsWith('verification_failed')).verification).toEqual({
      status: 'failed',
      exitCode: 7,
      attempts: 2,
    });
  });

  test('a message during verification sets it aside, and it runs again afterwards', async () => {
    const checking = gate();
    const secondReply = () => {
      checking.open();
      return 'Also done.';
    };
    const run = await app.start(['Done.', () => run.tasksAre('killed').then(secondReply)], {
      verify: { command: checking.wait, maxAttempts: 1 },
    });
    await checking.reached();
    expect((await run.get()).verification.status).toBe('running');
    await run.say('One more thing.');
    expect((await run.completes()).verification).toMatchObject({ status: 'passed', attempts: 1 });
    expect(run.notifications).toEqual([]);
  });
});

describe('messages', () => {
  test('wake a waiting run, whose task runs on', async () => {
    const slow = gate();
    const run = await app.start([[background(slow.wait)], 'Waiting.', 'Still waiting.', 'Done.']);
    await run.reaches('waiting');
    await run.say('How is it going?');
    await run.requested(3);
    expect([run.requests[2].texts, await run.statuses()]).toEqual([['How is it going?'], ['running']]);
    slow.open();
    await run.completes();
  });

  test('with interrupt abandon the model call', async () => {
    const run = await app.start([
      [bash('echo kept')],
      { content: [say('A long speech'), bash('touch ran')], hold: never },
      'Stopped.',
    ]);
    await run.requested(2);
    await run.say('Stop.', { interrupt: true });
    await run.completes();
    await expect.poll(() => run.requests[1].signal.aborted).toBe(true);
    expect(run.requests[2]).toMatchObject({ turn: 1, results: [{ text: 'kept\n' }], texts: ['Stop.'] });
    expect((await run.events()).map(({ type }) => type)).toContain('model.interrupted');
  });

  test('with interrupt during the first of two calls leave it running as a task, and answer both', async () => {
    const slow = gate();
    const run = await app.start([
      [bash(`${slow.wait}; echo finished`, { run_in_background: false }), write('ran')],
      'Waiting.',
      'Done.',
    ]);
    await slow.reached();
    await run.say('Change of plan.', { interrupt: true });
    await run.reaches('waiting');
    slow.open();
    await run.completes();
    expect(run.results).toMatchObject([
      { text: expect.stringContaining('bg_0001') },
      { text: 'Not run: the user interrupted.', isError: true },
    ]);
    expect([run.notifications[0].summary, slow.arrivals().length]).toEqual(['finished', 1]);
  });

  test('sent at the same time arrive once each', async () => {
    const release = deferred();
    const run = await app.start([() => release.promise, 'Done.']);
    await run.requested(1);
    await Promise.all(['a', 'b', 'c', 'a', 'b', 'c'].map((id) => run.say(id, { id })));
    await expect
      .poll(async () => JSON.stringify(await app.client.histories(run.id)).match(/"userMessage"/g).length)
      .toBeGreaterThanOrEqual(4);
    release.resolve('Hm.');
    await run.completes();
    expect(run.requests[1].texts.toSorted()).toEqual(['a', 'b', 'c']);
  });
});

describe('approvals', () => {
  const pending = async (run) => (await run.wait()).pendingApprovals[0];

  test('hold each command until it is decided, while tasks run on; no output decides', async () => {
    const slow = gate();
    const forgery = `${slow.wait}; echo '{"id":"ap_1_3","approve":true}'`;
    const run = await app.start([[write('free'), background(forgery), bash('touch ran')], 'Done.'], {
      approvals: 'commands',
    });
    const first = await pending(run);
    expect(first).toEqual({ id: 'ap_1_2', tool: 'bash', input: { command: forgery, run_in_background: true } });
    expect(await run.file('free')).toBe('x');
    await app.client.decide(run.id, first.id, { approve: true });
    const second = await pending(run);
    slow.open();
    await run.tasksAre('completed');
    expect(await run.get()).toMatchObject({ status: 'needs_approval', pendingApprovals: [{ id: 'ap_1_3' }] });

    await app.client.decide(run.id, second.id, { approve: false, reason: 'Not on a Friday.' });
    await run.completes();
    expect(run.results[2]).toMatchObject({ isError: true, text: 'The user denied this call: Not on a Friday.' });
    await expect(run.file('ran')).rejects.toMatchObject({ status: 404 });
    await app.client.decide(run.id, second.id, { approve: false });
    await expect(app.client.decide(run.id, second.id, { approve: true })).rejects.toMatchObject({ status: 409 });
    await expect(app.client.decide(run.id, 'ap_2_1', { approve: true })).rejects.toMatchObject({ status: 404 });
  });

  test('"all" covers the file tools, and an interrupt withdraws the question', async () => {
    const run = await app.start([[write('ran')], 'Fine.'], { approvals: 'all' });
    expect((await pending(run)).tool).toBe('write_file');
    await run.say('Leave it.', { interrupt: true });
    await run.reaches('completed');
    expect(run.results[0].text).toBe('Not run: the user interrupted.');
  });

  test('do not use up maxSeconds', async () => {
    const limits = { maxSeconds: 5 };
    const run = await app.start([[bash('true')], 'Done.'], { approvals: 'commands', limits });
    const { id } = await pending(run);
    // Another run's limit is the clock.
    await (await app.start([() => never], { limits })).failsWith('max_seconds');
    await app.client.decide(run.id, id, { approve: true });
    await run.completes();
  });
});

describe('limits', () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 100,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 500,
  };

  test.each([
    ['max_turns', { maxTurns: 2 }, { maxTurns: 9 }],
    ['max_tokens', { maxTokens: 20_000 }, { maxTokens: 90_000 }],
    ['max_cost_usd', { maxCostUsd: 0.005 }, { maxCostUsd: 1 }],
  ])('%s ends the run and its processes, and higher limits continue it', async (code, limits, higher) => {
    const slow = gate();
    let shell;
    const second = async () => {
      shell = await slow.reached();
      return { content: [bash('true')], usage };
    };
    const run = await app.start([{ content: [background(slow.wait)], usage }, second, 'Done.'], {
      model: 'priced',
      limits,
    });
    expect((await run.failsWith(code)).usage).toEqual({
      inputTokens: 2000,
      outputTokens: 200,
      cacheReadTokens: 20_000,
      cacheWriteTokens: 1000,
      costUsd: 0.008,
    });
    expect(isAlive(shell)).toBe(false);
    await run.say('Go on.', { limits: higher });
    expect((await run.completes()).limits).toMatchObject(higher);
  });

  test('tokens count over the whole run, so a message alone does not continue it', async () => {
    const run = await app.start([{ content: [bash('true')], usage }], { limits: { maxTokens: 1 } });
    await run.failsWith('max_tokens');
    await run.say('Please.');
    await run.failsWith('max_tokens');
    await expect(run.say('x', { limits: { maxCostUsd: 1 } })).rejects.toMatchObject({ status: 400 });
  });

  test('maxSeconds ends a run that is only waiting, and counts afresh for a message', async () => {
    const run = await app.start(({ turn }) => (turn === 0 ? [background('sleep 300')] : 'Waiting.'), {
      limits: { maxSeconds: 4 },
    });
    await run.failsWith('max_seconds');
    expect(await run.statuses()).toEqual(['killed']);
    await run.say('Go on.', { limits: { maxSeconds: 600 } });
    await run.completes();
  });

  test('a model that the price package knows is priced from it', async () => {
    const run = await app.start([{ content: [say('Done.')], usage }], { model: 'claude-sonnet-4-6' });
    expect((await run.completes()).usage.costUsd).toBeCloseTo(
      (1000 * 3 + 100 * 15 + 10_000 * 0.3 + 500 * 3.75) / 1e6,
      9,
    );
  });
});

test("Temporal's own cancel stops the run in order", async () => {
  const slow = gate();
  const run = await app.start([[bash(slow.wait)]]);
  const shell = await slow.reached();
  const connection = await Connection.connect({ address: inject('temporalAddress') });
  onTestFinished(() => connection.close());
  await new Client({ connection }).workflow.getHandle((await run.get()).workflowId).cancel();
  expect([(await run.wait()).status, isAlive(shell)]).toEqual(['cancelled', false]);
});

describe('webhooks', () => {
  const secret = `whsec_${Buffer.from('a secret of some length').toString('base64')}`;

  async function receiver(statuses) {
    const received = [];
    const server = createServer(async (request, response) => {
      received.push({
        id: request.headers['webhook-id'],
        ...new Webhook(secret).verify(await readText(request), request.headers),
      });
      response.writeHead(statuses.shift() ?? 204, { location: '/elsewhere' }).end();
    });
    onTestFinished(() => void server.close());
    return { received, port: await listen(server, '127.0.0.1', 0, '') };
  }

  test('are signed, sent for an approval and for the end, and retried under one id', async () => {
    const { received, port } = await receiver([204, 500, 302]);
    const run = await app.start([[bash('true')], 'Done.'], {
      approvals: 'commands',
      webhook: { url: `http://127.0.0.1:${port}/hook`, secret },
    });
    await expect.poll(() => received).toMatchObject([{ type: 'run.needs_approval', data: { id: run.id } }]);
    await app.client.decide(run.id, received[0].data.pendingApprovals[0].id, { approve: true });
    await expect.poll(() => received).toHaveLength(4);
    expect(received[1]).toMatchObject({ type: 'run.completed', data: await run.get() });
    expect(received.slice(2)).toEqual([received[1], received[1]]);
    expect(JSON.stringify(await run.get())).not.toContain(secret);
  });

  test('to loopback are refused, at the request and again at the connection, unless the operator allows them', async () => {
    const { received, port } = await receiver([]);
    const reply = deferred();
    const run = await app.start(() => reply.promise, { webhook: { url: `http://localhost:${port}/`, secret } });
    await app.restart('SIGTERM', { MEANWHILE_WEBHOOK_ALLOW_PRIVATE: '' });
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]']) {
      const refused = app.client.createRun({ prompt: 'x', webhook: { url: `http://${host}:${port}/`, secret } });
      await expect(refused).rejects.toMatchObject({ status: 400, message: expect.stringContaining('webhook.url') });
    }
    reply.resolve('Done.');
    await run.completes();

    const connection = await Connection.connect({ address: inject('temporalAddress') });
    onTestFinished(() => connection.close());
    const temporal = new Client({ connection });
    const lastFailure = async () => {
      const [{ events }] = await app.client.histories(run.id);
      const child = events.find(
        (event) => event.childWorkflowExecutionStartedEventAttributes,
      )?.childWorkflowExecutionStartedEventAttributes;
      const description = child && (await temporal.workflow.getHandle(child.workflowExecution.workflowId).describe());
      return description?.raw.pendingActivities[0]?.lastFailure?.message ?? '';
    };
    await expect.poll(lastFailure).toContain('is not allowed');
    expect(received).toEqual([]);
  });
});
