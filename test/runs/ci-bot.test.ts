// Runs examples/ci-bot.mjs as it is written.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { startGitServer } from '../support/git-server.js';
import { App, scratchFolder, toolCall } from '../support/harness.js';
import { Pool } from '../support/pool.js';
import { cleanEnv, TOKEN } from '../support/server-process.js';

const settings = { MEANWHILE_MODEL: 'bot', MEANWHILE_SECRET_KEY: 'k'.repeat(32) };
const attempt = (timeout) => [
  toolCall('write_file', { path: 'login', content: `timeout = ${timeout}\n` }),
  toolCall('push_branch', { message: `Wait ${timeout} s` }),
  toolCall('wait_for_ci'),
];

/** It acts on what CI says, so a verdict that was lost or doubled leads elsewhere. */
function model({ turn, notifications: [news], results }) {
  if (turn === 0) return attempt(5);
  if (news?.summary.includes('needs 30')) return attempt(30);
  if (news?.summary.startsWith('CI passed'))
    return [toolCall('submit_result', { result: { verdict: 'passed', summary: 'Waits longer.' } })];
  return results.length > 1 ? 'Waiting for CI.' : 'Done.';
}

/** `crash` kills every process of Meanwhile, and returns how to start them again. */
async function runBot(app, crash) {
  const gitServer = await startGitServer();
  const remote = gitServer.add({ login: 'timeout = 1\n' });
  let [isBuilding, polls] = [true, 0];
  const ci = createServer(({ url }, response) => {
    polls++;
    const passes = remote.git('show', `${url.slice(1)}:login`) === 'timeout = 30';
    const build = passes ? { state: 'passed', log: 'ok' } : { state: 'failed', log: 'login needs 30 s' };
    response.end(JSON.stringify(isBuilding ? { state: 'pending' } : build));
  });
  await once(ci.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => ci.close() && gitServer.close());
  const { requests } = app.script(model, 'bot');
  const CI_URL = `http://127.0.0.1:${ci.address().port}`;
  const env = cleanEnv({ MEANWHILE_URL: app.url, MEANWHILE_API_TOKEN: TOKEN, GIT_TOKEN: remote.token, CI_URL });
  function startBot() {
    const bot = execa('node', ['examples/ci-bot.mjs', remote.url, 'bot/login', 'Fix the login.'], {
      env,
      extendEnv: false,
      reject: false,
    });
    onTestFinished(() => void bot.kill());
    return bot;
  }

  const first = startBot();
  await expect.poll(() => polls).toBeGreaterThan(0);
  await expect.poll(async () => (await app.client.getRun('ci-bot-login')).status).toBe('waiting');
  first.kill('SIGKILL');
  const restart = await crash();
  isBuilding = false;
  await restart();

  const verdict = { verdict: 'passed', summary: 'Waits longer.' };
  expect(await startBot()).toMatchObject({ exitCode: 0, stdout: JSON.stringify(verdict) });
  expect(await app.client.getRun('ci-bot-login')).toMatchObject({ status: 'completed', output: verdict });
  expect(remote.git('log', '--format=%s', 'main..bot/login').split('\n')).toEqual(['Wait 30 s', 'Wait 5 s']);
  expect(requests.flatMap(({ notifications }) => notifications).map(({ task_id }) => task_id)).toEqual([
    'bg_0001',
    'bg_0002',
  ]);
}

test('the bot gets its branch through CI, though it and the server are killed during the wait', async () => {
  const app = await new App(settings, { ownTemporal: true }).open();
  onTestFinished(() => app.close());
  await runBot(app, () => app.server.kill('SIGKILL').then(() => () => app.boot()));
});

test('the same with separate roles, where the runner does not come back', async () => {
  const pool = await new Pool({
    ...settings,
    MEANWHILE_STORE: scratchFolder(),
    MEANWHILE_LEAVE_RUNNER_SECONDS: '0.2',
  }).open();
  onTestFinished(() => pool.clear().finally(() => pool.close()));
  await Promise.all([pool.worker(), pool.runner()]);
  await runBot(pool, async () => {
    for await (const { type } of pool.client.events('ci-bot-login')) if (type === 'runner.left') break;
    await Promise.all([pool.clear(), pool.server.kill('SIGKILL')]);
    return () => pool.boot().then(() => Promise.all([pool.worker(), pool.runner()]));
  });
});
