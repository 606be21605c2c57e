import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { bash, inOrder, repliesOf, say, startTestServer, thinking, toolCall } from '../../src/testing/index.js';
import { deferred, scratchFolder, text } from '../support/harness.js';

const BACKGROUND = { run_in_background: true };
const scripts = new Map();
/** A command stays in the foreground for 100 s on the one, and for a moment on the other. */
let patient;
let hasty;

beforeAll(async () => {
  const start = (seconds) =>
    startTestServer((request) => scripts.get(request.body.model)(request), {
      settings: { MEANWHILE_FOREGROUND_SECONDS: seconds, MEANWHILE_READY_SECONDS: seconds },
    });
  [patient, hasty] = await Promise.all([start(100), start(0.2)]);
});
afterAll(() => Promise.all([patient?.close(), hasty?.close()]));

/** A gate that can be shut again for the rerun. */
function latch() {
  const path = join(scratchFolder(), 'open');
  return {
    wait: `until [ -e ${path} ]; do sleep 0.02; done`,
    open: () => writeFileSync(path, ''),
    shut: () => rmSync(path),
  };
}

async function start(script, { server: { client } = patient, ...request } = {}) {
  const model = `script-${scripts.size}`;
  scripts.set(model, script);
  const { id } = await client.createRun({ prompt: 'Go.', model, ...request });
  const run = {
    id,
    client,
    say: (words) => client.sendMessage(id, { text: words }),
    file: async (path) => text(await client.file(id, path)),
    async end() {
      const { status, result, error } = await client.wait(id);
      const transcript = JSON.parse(JSON.stringify(await client.transcript(id)));
      const replies = transcript.filter(({ role }) => role === 'assistant').map(({ content }) => content);
      const outline = replies.map((blocks) =>
        blocks.map((block) => block.name ?? block.text ?? block.type).join(' + '),
      );
      return { ...run, status, result, error: error?.message, transcript, replies, outline };
    },
  };
  return run;
}

const play = async (script, options) => (await start(script, options)).end();
const write = (path, content = '') => toolCall('write_file', { path, content });
const doing = (act, reply) => async (request) => {
  await act(request);
  return reply;
};
/** Calls `act` as the script gives a reply that holds `words`. */
const upon = (words, act, script) => async (request) => {
  const reply = await script(request);
  if (JSON.stringify(reply).includes(words)) await act();
  return reply;
};

test('the same timing gives the same replies, through retries, and to two runs at once', async () => {
  const held = latch();
  const recorded = await play(
    inOrder(
      [thinking('Build first.'), bash(`${held.wait}; cat in > out`, BACKGROUND)],
      doing(held.open, 'Waiting.'),
      [thinking('Now copy.'), say('Built.'), bash('cp out copy')],
      'Done.',
    ),
    { workspace: { files: { in: 'then' } } },
  );
  held.shut();
  const script = repliesOf(recorded.transcript);
  let asleep = 0;
  const rerun = (content) => {
    const broken = new Set();
    const unreliable = async (request) => {
      const reply = await script(request);
      if (!broken.has(request.turn) && broken.add(request.turn)) return { ...reply, breakWith: 'disconnect' };
      if (request.turn === 1 && ++asleep === 2) held.open();
      return reply;
    };
    return play(unreliable, { workspace: { files: { in: content } }, system: 'Another prefix.' });
  };
  const reruns = await Promise.all([rerun('now'), rerun('also now')]);
  expect(reruns.map(({ outline }) => outline)).toEqual([recorded.outline, recorded.outline]);
  expect(await Promise.all(reruns.map((run) => run.file('copy')))).toEqual(['now', 'also now']);
});

test('a reply waits for a command that is slower this time, and ids follow their tasks, both ways', async () => {
  const held = latch();
  held.open();
  const recorded = await play(
    inOrder(
      [bash(`${held.wait}; echo built > out`)],
      [bash('cp out copy; cat', { stdin: true })],
      [
        toolCall('write_stdin', { task_id: 'bg_0001', text: '', close: true }),
        toolCall('wait_background', { task_ids: ['bg_0001'] }),
      ],
      'Done.',
    ),
  );
  held.shut();
  const slower = await play(upon('wait_background', held.open, repliesOf(recorded.transcript)), { server: hasty });
  expect(slower.outline).toEqual(['bash', 'wait_background', ...recorded.outline.slice(1)]);
  expect(slower.replies[3][0].input.task_id).toBe('bg_0002');
  expect(await slower.file('copy')).toBe('built\n');

  const quicker = await play(repliesOf(slower.transcript));
  expect(quicker.result).toBe('Done.');
  expect(quicker.replies.map(([{ input }]) => input?.task_ids ?? input?.task_id).filter(Boolean)).toEqual([
    ['recorded bg_0001'],
    'bg_0001',
  ]);
});

test('a turn that ended to wait is passed over when the command is quicker this time', async () => {
  const held = latch();
  const recorded = await play(
    inOrder(
      [bash(held.wait)],
      doing(held.open, 'Waiting.'),
      [bash('touch next', { after: ['bg_0001'] }), toolCall('wait_background')],
      'Done.',
    ),
    { server: hasty },
  );
  const rerun = await play(repliesOf(recorded.transcript));
  expect(rerun.outline).toEqual(['bash', 'bash + wait_background', 'Done.']);
  expect(await rerun.file('next')).toBe('');
});

test('tasks that end in the other order wake the run more often, and no reply comes early', async () => {
  const [a, b] = [latch(), latch()];
  const recorded = await play(
    inOrder(
      [bash(`${a.wait}; echo a > a`, BACKGROUND), bash(b.wait, BACKGROUND)],
      doing(a.open, 'Waiting for both.'),
      [bash('cp a copy')],
      doing(b.open, 'Waiting for one.'),
      'Done.',
    ),
  );
  for (const each of [a, b]) each.shut();
  const rerun = await play(upon('for both', b.open, upon('wait_background', a.open, repliesOf(recorded.transcript))));
  expect(rerun.outline).toEqual(['bash + bash', 'Waiting for both.', 'wait_background', 'bash', 'Done.']);
  expect(await rerun.file('copy')).toBe('a\n');
});

test("a reply waits for a service's readiness, and a task that a person killed is killed again", async () => {
  const held = latch();
  const run = await start(
    inOrder(
      [bash(`${held.wait}; touch socket; echo up; sleep 600`, { service: true, notify_on: 'up' })],
      doing(held.open, 'Starting.'),
      [bash('cp socket seen'), bash('sleep 600', BACKGROUND)],
      doing(() => run.client.killTask(run.id, 'bg_0002'), 'Waiting.'),
      'Stopped.',
    ),
  );
  const recorded = await run.end();
  held.shut();
  const rerun = await play(upon('Starting', held.open, repliesOf(recorded.transcript)));
  expect(rerun.outline).toEqual(['bash', 'Starting.', 'bash + bash', 'Waiting. + kill_background', 'Stopped.']);
  expect(await rerun.file('seen')).toBe('');
});

test('a service that exited then, and does not now, is a fault and no endless wait', async () => {
  const held = latch();
  const recorded = await play(
    inOrder(
      [bash(held.wait, { service: true })],
      doing(held.open, [toolCall('wait_background', { task_ids: ['bg_0001'] })]),
      'It died.',
    ),
  );
  held.shut();
  const { error } = await play(repliesOf(recorded.transcript), { server: hasty });
  expect(error).toContain('Recorded reply 3 came after the exit of the service bg_0001');
});

test('a follow-up is answered when it is sent, late or early, and one too many is a fault', async () => {
  const run = await start(inOrder([write('one')], 'First.', [write('two')], 'Second.'));
  await run.end();
  await run.say('More.');
  const script = repliesOf((await run.end()).transcript);

  const late = await play(script);
  expect(late.outline).toEqual(['write_file', 'First.']);
  await late.say('More.');
  expect((await late.end()).outline).toEqual(['write_file', 'First.', 'write_file', 'Second.']);
  await late.say('Still more.');
  expect((await late.end()).error).toContain("more than the 4 recorded replies: the user's message 3 has no recorded");

  const id = 'early';
  const sendEarly = () => patient.client.sendMessage(id, { text: 'More.' });
  const early = await play(upon('"one"', sendEarly, script), { id });
  expect(early.outline).toEqual(['write_file', 'write_file', 'Second.']);
});

test('a verify command that passes sooner ends the rerun, and one that fails later is a fault', async () => {
  const recorded = await play(inOrder('Done.', [write('fix')], 'Fixed.'), { verify: { command: 'test -e fix' } });
  const script = repliesOf(recorded.transcript);
  const rerun = (command) => play(script, { verify: { command } });
  const [same, sooner, never] = await Promise.all(['test -e fix', 'true', 'echo broken; false'].map(rerun));
  expect([same.outline, sooner.outline]).toEqual([['Done.', 'write_file', 'Fixed.'], ['Done.']]);
  expect(never.error).toContain('the verify command failed this time: broken');
});

test('a context may be compacted in the recording, in the rerun, or in both', async () => {
  const held = latch();
  const full = { usage: { input_tokens: 5_000_000 } };
  const recorded = await play(
    inOrder(
      { content: [bash(`${held.wait}; echo built > out`, BACKGROUND), bash('echo "[error] noise"')], ...full },
      'A summary.',
      doing(held.open, 'Waiting.'),
      [bash('cat out >> log')],
      'Done.',
    ),
  );
  const script = repliesOf(recorded.transcript);
  const alwaysFull = async (request) =>
    request.isCompaction ? script(request) : { ...(await script(request)), ...full };
  for (const [each, summaries] of [
    [script, 0],
    [alwaysFull, 3],
  ]) {
    held.shut();
    const rerun = await play(upon('Waiting', held.open, each));
    expect(rerun.outline).toEqual(['bash + bash', 'Waiting.', 'bash', 'Done.']);
    expect(rerun.transcript.filter(({ compaction }) => compaction)).toHaveLength(summaries);
    expect(await rerun.file('log')).toBe('built\n');
  }
});

test('a call that was cut off stays unrun, and an empty reply keeps its place', async () => {
  const recorded = await play(inOrder({ content: [write('whole'), write('half')], stopReason: 'max_tokens' }, [], []));
  const rerun = await play(repliesOf({ data: recorded.transcript, nextCursor: null }));
  expect(rerun).toMatchObject({ status: 'completed', result: '(The recorded reply was empty.)' });
  expect(await rerun.file('whole')).toBe('');
  await expect(rerun.file('half')).rejects.toMatchObject({ status: 404 });
});

test.each([
  ['[]', /JSON.parse/],
  [{ events: [] }, /expected array/],
  [[], /holds no reply/],
  [{ data: [], nextCursor: '5' }, /only one page/],
  [[{ role: 'assistant', content: [{ type: 'text' }] }], /a text block of message 1: text/],
])('%j is refused as a transcript', (given, cause) => {
  expect(() => repliesOf(given)).toThrow(cause);
});

test('the model refused no request for its form', () => {
  const faults = [...patient.model.faults, ...hasty.model.faults];
  expect(faults.filter((fault) => !/recorded repl/i.test(fault))).toEqual([]);
});

test('a call that a person denied is not made on the rerun', async () => {
  const recorded = await start(inOrder([bash('touch denied'), bash('ls > seen')], 'Done.'), { approvals: 'commands' });
  for (const approve of [false, true]) {
    const [{ id }] = (await recorded.client.wait(recorded.id)).pendingApprovals;
    await recorded.client.decide(recorded.id, id, { approve });
  }
  const rerun = await start(repliesOf((await recorded.end()).transcript));
  expect([(await rerun.end()).status, await rerun.file('seen')]).toEqual(['completed', 'seen\n']);
});

test.each([
  ['a timer', toolCall('set_timer', { seconds: 0.5 })],
  ['a question', toolCall('ask_user', { question: 'Now?' })],
  ["a caller's tool that has become slow", toolCall('look')],
])('the reply that came after the end of %s waits for it', async (_, call) => {
  const request = { questions: true, tools: [{ name: 'look', description: '', inputSchema: { type: 'object' } }] };
  async function served(script, server, answerable) {
    const run = await start(script, { server, ...request });
    const answer = () => answerable.then(() => 'Yes.');
    await run.client.serveTools(run.id, { ask_user: answer, look: answer });
    return run.end();
  }
  const hasHeard = ({ notifications, results }) => notifications.length > 0 || results[0]?.text === 'Yes.';
  const original = (turn) => {
    if (turn.turn === 0) return [call];
    if (turn.results[0]?.text.startsWith('Wrote')) return 'Done.';
    return hasHeard(turn) ? [write('after')] : 'Waiting.';
  };
  const recorded = await served(original, patient, Promise.resolve());

  const [rerun, waited] = [repliesOf(recorded.transcript), deferred()];
  let heardFirst;
  const script = async (turn) => {
    const reply = await rerun(turn);
    if (turn.turn === 1) waited.resolve();
    if (JSON.stringify(reply).includes('write_file')) heardFirst = hasHeard(turn);
    return reply;
  };
  expect(await served(script, hasty, waited.promise)).toMatchObject({ status: 'completed', result: 'Done.' });
  expect(heardFirst).toBe(true);
});
