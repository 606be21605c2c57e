import { describe, expect, test } from 'vitest';
import { bash, deferred, gate, never, say, thinking, toolCall, useApp } from '../support/harness.js';

const error = (status, type, message = 'Scripted failure', headers) => ({ status, type, message, headers });
const ofType = (events, type) => events.filter((event) => event.type === type);

describe('replies', () => {
  const app = useApp();

  test('a reply with no content, only white space or only thinking is never sent back', async () => {
    const run = await app.start([[], [say(' \n')], [thinking('Hm.')], [say(''), bash('true'), say('\n')], 'Done.']);
    for (const words of ['Two.', 'Three.', 'Four.']) {
      expect((await run.completes()).result).toBeNull();
      await run.say(words);
    }
    await run.completes();
    expect(run.requests[4].body.messages.map(({ content }) => content.map(({ type }) => type).join())).toEqual([
      'text,text,text,text',
      'tool_use',
      'tool_result',
    ]);
  });

  test('signed thinking goes back unchanged, also where its text is empty', async () => {
    const run = await app.start([
      [thinking(''), bash('true')],
      [thinking('Plan ü\n'), say('Next.'), bash('true')],
      'Done.',
    ]);
    await run.completes();
    expect(run.requests[2].body.messages[1].content[0]).toEqual({
      type: 'thinking',
      thinking: '',
      signature: expect.stringMatching(/./),
    });
  });

  test('lone surrogates from the user or the model do not make a request invalid', async () => {
    const run = await app.call([say('a\uD83D'), bash('echo \uDE00')], { prompt: 'b\uD83D', system: '\uD83D' });
    expect([run.requests[0].prompt, run.results[0].text]).toEqual(['b\uFFFD', '\uFFFD\n']);
  });

  test('the same tool id in two turns runs each call, with its own result', async () => {
    const count = [toolCall('bash', { command: 'echo x >> f; wc -l < f' }, 'same')];
    const run = await app.start([count, count, 'Done.']);
    await run.completes();
    expect(run.results).toMatchObject([
      { id: 'same', text: '1\n' },
      { id: 'same', text: '2\n' },
    ]);
  });

  test('an unknown tool, or input of the wrong shape, is an error result that names the cause', async () => {
    const run = await app.call([
      toolCall('toString'),
      toolCall('bash', {}),
      bash('x', { timeout_seconds: 1e9 }),
      bash('x', { cwd: '/' }),
      bash('a\0'),
      toolCall('read_file', { path: 7 }),
    ]);
    const causes = ['no tool "toString"', 'command:', 'timeout_seconds:', 'unknown field cwd', 'NUL', 'path:'];
    expect(run.results).toMatchObject(causes.map((cause) => ({ isError: true, text: expect.stringContaining(cause) })));
  });

  const cutOff = {
    content: [
      bash('echo whole'),
      { type: 'tool_use', name: 'bash', partialJson: '{"command": "touch half", "timeout_sec' },
    ],
    stopReason: 'max_tokens',
  };

  test('a call cut off by max_tokens is not run, and the model is told', async () => {
    const run = await app.start([cutOff, [bash('ls')], 'Done.']);
    await run.completes();
    expect(run.results.map(({ text }) => text)).toEqual([
      'whole\n',
      'Not run: this call was cut off (max_tokens).',
      '(no output)',
    ]);
    expect(run.requests[1].texts.join()).toContain('cut off at the output limit');
  });

  test.each([
    ['max_tokens in a call', cutOff],
    ['max_tokens in text', { content: [say('And so')], stopReason: 'max_tokens' }],
    ['schema_enforcement_failed', { content: [bash('touch half')], stopReason: 'schema_enforcement_failed' }],
  ])('repeats of %s are bounded', async (_, reply) => {
    const run = await app.start(() => reply);
    await run.failsWith('model_output_invalid');
    expect(run.requests).toHaveLength(3);
    await expect(run.file('half')).rejects.toMatchObject({ status: 404 });
  });

  test('a refusal fails the run and runs nothing; a message continues it', async () => {
    const run = await app.start([{ content: [bash('touch half')], stopReason: 'refusal' }, 'Fine.']);
    await run.failsWith('model_refusal');
    await run.say('Something else.');
    await run.completes();
    await expect(run.file('half')).rejects.toMatchObject({ status: 404 });
  });

  test('pause_turn goes on with no new user message; stop_sequence and an unknown reason end the turn', async () => {
    const run = await app.start([
      { content: [say('One.')], stopReason: 'pause_turn' },
      { content: [say('Two.')], stopReason: 'stop_sequence' },
      { content: [say('Three.')], stopReason: 'newfangled' },
    ]);
    await run.completes();
    expect(run.requests[1].body.messages.at(-1).role).toBe('assistant');
    await run.say('More.');
    expect((await run.completes()).result).toBe('Three.');
  });

  test.each([
    [error(401, 'authentication_error', 'bad key'), 'model_auth'],
    [error(400, 'invalid_request_error', 'will not pass'), 'model_rejected'],
    [error(404, 'not_found_error', 'model: nope'), 'model_rejected'],
  ])('%j fails the run at once with the cause, and a message continues it', async (refusal, code) => {
    const run = await app.start([[bash('echo kept')], refusal, 'Done.']);
    expect((await run.failsWith(code)).error.message).toContain(refusal.message);
    await run.say('Try again.');
    await run.completes();
    expect(run.requests[2]).toMatchObject({ results: [{ text: 'kept\n' }], texts: ['Try again.'] });
  });

  test('text of a stream that breaks is withdrawn from listeners', async () => {
    const seen = deferred();
    const run = await app.start([
      { content: [say('Wrong start')], hold: seen.promise, breakWith: { error: 'overloaded_error' } },
      'Right answer',
    ]);
    const shown = [''];
    for await (const event of app.client.events(run.id)) {
      if (event.type === 'text.delta') shown[0] += event.text;
      if (event.type === 'text.reset') shown.unshift('');
      if (shown[0] === 'Wrong start') seen.resolve();
    }
    expect(shown).toEqual(['Right answer', 'Wrong start']);
    expect(JSON.stringify(await app.client.transcript(run.id))).not.toContain('Wrong');
  });
});

describe('outages', () => {
  const app = useApp({ MEANWHILE_MODEL_IDLE_SECONDS: '3' });

  test.concurrent.each([
    ['429', error(429, 'rate_limit_error'), '429'],
    ['529', error(529, 'overloaded_error'), '529'],
    ['500', error(500, 'api_error'), '500'],
    ['an error event after a 200', { content: [say('Par')], breakWith: { error: 'api_error' } }, 'api_error'],
    ['a dropped connection', { content: [bash('touch twice')], breakWith: 'disconnect' }, 'connection'],
    ['a stream of only pings', { content: [], hold: never }, 'sent nothing for 3 s'],
  ])('%s is retried with the same request, visibly', async (_, failure, reason) => {
    const run = await app.start([failure, 'Done.']);
    expect(await run.completes()).toMatchObject({ result: 'Done.', turns: 1 });
    expect(run.requests[1].body).toEqual(run.requests[0].body);
    expect(ofType(await run.events(), 'model.retry')).toMatchObject([
      { attempt: 1, reason: expect.stringContaining(reason) },
    ]);
  });

  test('a long retry-after is waited out, and can be cancelled', async () => {
    const run = await app.start([error(429, 'rate_limit_error', 'Later', { 'retry-after': '1800' })]);
    for await (const event of app.client.events(run.id)) {
      if (event.type !== 'model.retry') continue;
      expect(event.delaySeconds).toBe(1800);
      await app.client.cancel(run.id);
    }
    expect([(await run.get()).status, run.requests.length]).toEqual(['cancelled', 1]);
  });

  test('an outage past the stated time fails the run', async () => {
    await app.restart('SIGTERM', { MEANWHILE_MODEL_OUTAGE_SECONDS: '1' });
    const run = await app.start(() => error(529, 'overloaded_error'));
    await run.failsWith('model_unavailable');
  });

  test('with no key the server starts, and a run fails at once, saying what to set', async () => {
    await app.restart('SIGTERM', { ANTHROPIC_API_KEY: '' });
    const run = await app.start([]);
    expect((await run.failsWith('model_key_missing')).error.message).toContain('ANTHROPIC_API_KEY');
  });
});

describe('compaction', () => {
  const app = useApp({}, { contextTokens: 15_000 });
  const SUMMARY = 'I counted a lot.';

  /** Steps of about 2,500 tokens with a task live throughout, which it kills at the end. */
  function longJob(slow, steps, usage) {
    let step = 0;
    return ({ isCompaction }) => {
      if (isCompaction) return [thinking('Summing up.'), say(SUMMARY)];
      step++;
      if (step === 1) return [bash(slow.wait, { name: 'watcher', run_in_background: true })];
      if (step < steps)
        return { content: [thinking(`Step ${step}.`), bash(`seq 1700; echo step-${step}-done`)], usage };
      return step === steps ? [toolCall('kill_background', { task_id: 'watcher' })] : 'Done.';
    };
  }

  test.each([
    ['the service says that the prompt is too long', 16, undefined],
    ['the context nears the window', 4, { input_tokens: 170_000 }],
  ])('happens when %s, and keeps the job, the live task and the whole transcript', async (_, steps, usage) => {
    const run = await app.start(longJob(gate(), steps, usage), { prompt: 'Count for me.' });
    await run.completes();
    const afterwards = run.requests.filter((_request, index) => run.requests[index - 1]?.isCompaction);
    expect(afterwards.length).toBeGreaterThanOrEqual(2);
    for (const { body } of afterwards) {
      expect(body.messages).toHaveLength(1);
      expect(body.messages[0].content[0].text).toMatch(
        /Count for me\.[\s\S]*I counted a lot\.[\s\S]*step-\d+-done\n[\s\S]*bg_0001 \(watcher\): running/,
      );
    }
    expect(await run.statuses()).toEqual(['killed']);
    const transcript = await app.client.transcript(run.id);
    expect(transcript.filter(({ role }) => role === 'assistant')).toHaveLength(steps + 1);
    expect(transcript.filter(({ compaction }) => compaction)).toHaveLength(afterwards.length);
  });

  test('follows model_context_window_exceeded, and an ending across it is delivered once', async () => {
    const slow = gate();
    const summarise = async () => {
      slow.open();
      await run.tasksAre('completed');
      return SUMMARY;
    };
    const run = await app.start([
      {
        content: [bash(slow.wait, { run_in_background: true }), say('And')],
        stopReason: 'model_context_window_exceeded',
      },
      summarise,
      'Done.',
    ]);
    await run.completes();
    expect(run.requests.map(({ isCompaction, notifications }) => [isCompaction, notifications.length])).toEqual([
      [false, 0],
      [true, 0],
      [false, 1],
    ]);
  });

  test('cannot help a prompt that is too long by itself; a later message still goes on', async () => {
    const run = await app.start(({ isCompaction }) => (isCompaction ? SUMMARY : 'Done.'), {
      prompt: 'word '.repeat(100_000),
    });
    await run.failsWith('context_overflow');
    await run.say('Just say done.');
    await run.completes();
    expect(run.requests.at(-1).texts.at(-1)).toBe('Just say done.');
  });
});
