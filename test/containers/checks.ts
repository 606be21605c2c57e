// What the containers are put through, in this order. Each check throws where the outcome is wrong.
import assert from 'node:assert/strict';
import sharp from 'sharp';
import { hasEnded } from '../../src/contract/status.js';
import { bash, toolCall } from '../../src/testing/index.js';
import { ROLES, SECRETS } from '../infra/compose-config.js';

const text = (bytes) => Buffer.from(bytes).toString();
const picture = (width, height) => sharp({ create: { width, height, channels: 3, background: 'teal' } }).png();

async function sizeOf(bytes) {
  const { width, height } = await sharp(bytes).metadata();
  return [width, height];
}

/** By each run's prompt. */
const conversations = new Map();

export function script(request) {
  const { replies, requests } = conversations.get(request.prompt);
  requests[request.turn] = request;
  return replies[request.turn] ?? 'Done.';
}

async function startRun(containers, replies, fields = {}) {
  const { client } = containers;
  const [prompt, requests] = [`Check ${conversations.size + 1}.`, []];
  conversations.set(prompt, { replies, requests });
  const { id } = await client.createRun({ prompt, ...fields });
  return {
    id,
    requests,
    file: async (path) => text(await client.file(id, path)),
    statuses: async () => (await client.tasks(id)).map(({ status }) => status),
    events: async () => {
      const types = [];
      for await (const { type } of client.events(id)) types.push(type);
      return types;
    },
    async completes() {
      await containers.until('the run ends', async () => hasEnded(await client.getRun(id)));
      const { status, error } = await client.getRun(id);
      assert.deepEqual(
        { status, error, faults: containers.model.faults },
        { status: 'completed', error: null, faults: [] },
      );
    },
  };
}

/** A run whose command has written `starts`, which is saved, and waits for a file named `go`. */
async function startWaitingRun(containers, nextReply) {
  const command = 'echo started >> starts; until [ -e go ]; do sleep 0.2; done; echo released';
  const first = [bash(command, { run_in_background: true }), bash('until [ -s starts ]; do sleep 0.1; done')];
  const run = await startRun(containers, [first, 'Waiting.', nextReply]);
  await containers.until('the run waits', async () => (await containers.client.getRun(run.id)).status === 'waiting');
  await containers.until('its file is saved', async () => (await run.file('starts')) === 'started\n');
  return run;
}

async function confined(containers) {
  for (const role of ROLES) {
    const status = await containers.exec(role, 'cat', '/proc/1/status');
    for (const line of [/^Uid:\t1000\t/m, /^CapBnd:\t0+$/m, /^NoNewPrivs:\t1$/m]) assert.match(status, line);
    assert.match(status, role === 'runner' ? /^Seccomp:\t0$/m : /^Seccomp:\t2$/m);
    assert.match(await containers.exec(role, 'cat', '/proc/mounts'), /^\S+ \/ \S+ ro,/m);
    const variables = await containers.exec(role, 'env');
    const secrets = [containers.model.env.ANTHROPIC_API_KEY, SECRETS.MEANWHILE_API_TOKEN, SECRETS.POSTGRES_PASSWORD];
    const held = secrets.map((secret) => variables.includes(secret));
    assert.deepEqual(held, [role === 'worker', role === 'api', false], `the secrets of the ${role}`);
  }
}

async function sandboxedRun(containers) {
  const reachModel = `curl -s --noproxy '*' -o /dev/null ${containers.model.url}; echo $?`;
  const commands = {
    'node -p 6*7 | tee answer': '42',
    'git init -q /tmp/r && git -C /tmp/r commit -q --allow-empty -m first && git -C /tmp/r log --format=%s': 'first',
    'echo "$GREETING"': 'from .env',
    'grep -c tap0 /proc/net/dev': '1',
    'env | grep -oE "^(AWS|MEANWHILE|TEMPORAL)_[^=]*"': 'MEANWHILE_TASK',
    'test -e /data/runner-id || echo hidden': 'hidden',
    // 7: it could not connect.
    [reachModel]: '7',
  };
  // The last two, from outside the sandbox.
  await containers.exec('runner', 'test', '-e', '/data/runner-id');
  assert.equal(await containers.exec('runner', 'bash', '-c', reachModel), '0');

  const run = await startRun(containers, [Object.keys(commands).map((command) => bash(command))]);
  await run.completes();
  const outputs = run.requests[1].results.map((result) => result.text.trim());
  assert.deepEqual(outputs, Object.values(commands));
  assert.equal(await run.file('answer'), '42\n');
  assert.match(text(await containers.client.diff(run.id)), /^\+42$/m);
}

async function images(containers) {
  const [wide, small] = [await picture(4000, 1000).toBuffer(), await picture(30, 20).toBuffer()];
  const read = [bash(`base64 -d > a.png <<< ${small.toString('base64')}`), toolCall('read_file', { path: 'a.png' })];
  const run = await startRun(containers, [read], {
    images: [{ mediaType: 'image/png', data: wide.toString('base64') }],
  });
  await run.completes();
  const [scaled, asRead] = run.requests.map((request) => Buffer.from(request.images[0].data, 'base64'));
  assert.deepEqual(await sizeOf(scaled), [2000, 500]);
  assert.deepEqual(asRead, small);
  for await (const event of containers.client.events(run.id)) {
    if (event.type !== 'user.message') continue;
    return assert.deepEqual(Buffer.from(await containers.client.image(run.id, event.images[0].ref)), scaled);
  }
  assert.fail('No event names the image.');
}

/** Below process 1 is the entrypoint script, and below that the runner. */
async function runnerPid(containers) {
  const firstChildOf = async (pid) =>
    (await containers.exec('runner', 'cat', `/proc/${pid}/task/${pid}/children`)).split(' ')[0];
  const pid = await firstChildOf(await firstChildOf(1));
  assert.match(await containers.exec('runner', 'cat', `/proc/${pid}/cmdline`), /meanwhile\0runner\0$/);
  return pid;
}

async function processRestart(containers) {
  const run = await startWaitingRun(containers, [bash('touch go')]);
  const [{ State: before }, pid] = [await containers.inspect('runner'), await runnerPid(containers)];
  await containers.exec('runner', 'bash', '-c', 'kill -KILL "$0"', pid);
  await containers.until('the runner has a new process', async () => (await runnerPid(containers)) !== pid);
  await containers.untilHealthy('runner');
  assert.equal((await containers.inspect('runner')).State.Pid, before.Pid, 'the container is the same');

  await containers.client.sendMessage(run.id, { text: 'Let it go on.' });
  await run.completes();
  assert.deepEqual(await run.statuses(), ['completed']);
  assert.equal((await containers.client.taskOutput(run.id, 'bg_0001')).text, 'released\n');
  assert.equal(await run.file('starts'), 'started\n');
  assert.ok(!(await run.events()).includes('runner.lost'));
}

async function containerLoss(containers, { withVolumes }) {
  const run = await startWaitingRun(containers, [bash('cat starts')]);
  await containers.replace('runner', { withVolumes });
  await run.completes();
  assert.deepEqual(await run.statuses(), ['lost']);
  const [, , told, next] = run.requests;
  assert.deepEqual(
    told.notifications.map(({ status }) => status),
    ['lost'],
  );
  assert.equal(next.results[0].text, 'started\n');
  const hasMoved = (await run.events()).includes('runner.lost');
  const isRestored = /restored from its save/.test([...told.texts, ...next.texts].join());
  assert.deepEqual({ hasMoved, isRestored }, { hasMoved: withVolumes, isRestored: withVolumes });
}

async function cleanStop(containers) {
  for (const role of ROLES) {
    await containers.stop(role);
    const { State, RestartCount } = await containers.inspect(role);
    assert.deepEqual({ role, exitCode: State.ExitCode, RestartCount }, { role, exitCode: 0, RestartCount: 0 });
  }
}

export const CHECKS = {
  'each role is user 1000, read-only, without capabilities, and has only its own secrets': confined,
  'a run works in the sandbox, and its files and diff are served': sandboxedRun,
  'an image with the prompt, and one in the workspace, reach the model': images,
  "a command outlives the runner's process, and runs once": processRestart,
  "a new container on the runner's volume keeps the run, and reports its command lost": (containers) =>
    containerLoss(containers, { withVolumes: false }),
  'without container and volume, the run moves with its saved files, and its command is reported lost': (containers) =>
    containerLoss(containers, { withVolumes: true }),
  'each role exits with 0 when it is stopped': cleanStop,
};
