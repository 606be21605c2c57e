// The released build begins some runs and is stopped. Today's takes over its data, and the released client ends them.
// What the model is told may be reworded, so these tests look only for what commands and files put there.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { MeanwhileClient } from '../../src/client/index.js';
import { bash, gone, lines, scratchFolder } from '../support/harness.js';
import { TOKEN } from '../support/server-process.js';
import { Installation } from './installation.js';
import * as oldRuns from './old-runs.js';
import { expectCarriedOn, recordOf } from './record.js';

const { SECRET, ...beginnings } = oldRuns;

const SHAPES = {
  'one machine': (settings) => new Installation(['serve'], settings, { ownTemporal: true }),
  'separate roles': (settings) =>
    new Installation(['api', 'worker', 'runner'], {
      ...settings,
      MEANWHILE_STORE: scratchFolder(),
      MEANWHILE_SECRET_KEY: 'k'.repeat(32),
      // The runner must not count as lost, however slowly it restarts.
      MEANWHILE_LEASE_SECONDS: '300',
    }),
};

/** The blocks of the whole conversation that were sent to the model, as of its last request. */
const toldTo = (run) =>
  run.requests.at(-1).body.messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
const timesTold = (run, words) => toldTo(run).filter((block) => JSON.stringify(block).includes(words)).length;
const resultOf = (run, id) => JSON.stringify(toldTo(run).find(({ tool_use_id }) => tool_use_id === id).content);

describe.each(Object.keys(SHAPES))('after an upgrade of %s', (shape) => {
  const old = {};
  const app = SHAPES[shape]({ MEANWHILE_MAX_HISTORY_EVENTS: '150' });
  const lists = () => join(app.env.MEANWHILE_STORE ?? join(app.dataDir, 'store'), 'lists');
  let upgraded;
  let releasedCursor;

  async function beginAndUpgrade() {
    await app.open();
    for (const [name, begin] of Object.entries(beginnings)) {
      const begun = await begin(app);
      old[name] = { ...begun, before: await recordOf(begun.run) };
    }
    releasedCursor = (await app.client.listRuns({ limit: 2 })).nextCursor;
    await app.upgrade(async () => {
      expect(existsSync(lists())).toBe(false);
      old.waitingOnCommands.lint.open();
      await gone(old.waitingOnCommands.lintShell);
    });
  }
  // Once, but not in beforeAll, where expect.poll does not work.
  beforeEach(() => (upgraded ??= beginAndUpgrade()));
  afterAll(() => app.close());

  test('every run is in the index, by status and metadata too, and a cursor from before goes on', async () => {
    await expect.poll(() => existsSync(join(lists(), 'built'))).toBe(true);
    const listed = async (query) => (await app.client.listRuns(query)).data.map(({ id }) => id);
    const begun = Object.values(old).map(({ run }) => run.id);
    expect(await listed()).toEqual(begun.toReversed());
    expect(await listed({ cursor: releasedCursor })).toEqual(begun.toReversed().slice(2));
    expect(await listed({ status: 'needs_approval' })).toEqual([old.awaitingApproval.run.id]);
    expect(await listed({ status: 'completed' })).toContain(old.endedWithSecret.run.id);
    expect(await listed({ status: 'waiting' })).toContain(old.continuedAsNew.run.id);
    expect(await listed({ 'metadata.ticket': 42 })).toEqual([old.endedWithSecret.run.id]);
  });

  test('an ended run has its ending as a checkpoint, and is forked from there', async () => {
    const { run } = old.endedWithSecret;
    const client = new MeanwhileClient({ url: app.url, token: TOKEN });
    expect(await client.checkpoints(run.id)).toMatchObject([{ turn: 2 }]);
    const { model, requests } = app.script([[bash('cat kept.txt; printf %s $DEPLOY_KEY | wc -c')], 'Forked.']);
    const { id } = await client.fork(run.id, { prompt: 'Another way.', model });
    expect(await client.wait(id)).toMatchObject({ result: 'Forked.' });
    expect(requests[1].results[0].text).toBe(`kept-42\n${SECRET.length}\n`);
    expect(requests[0].body.tools).toEqual(run.requests[0].body.tools);
    await client.deleteRun(id);
  });

  test('an ended run takes a message, with its workspace, and its secret still given and masked', async () => {
    const { run, ledger, before } = old.endedWithSecret;
    expect(await run.get()).toMatchObject(before.view);
    await run.say('Once more.');
    expect(await run.completes()).toMatchObject({ result: 'Second answer.' });

    expect(lines(ledger)).toEqual([SECRET, SECRET]);
    expect(['Once more.', 'kept-42'].map((words) => timesTold(run, words))).toEqual([1, 2]);
    expect(resultOf(run, 'again')).toMatch(/key .+ used/);
    const { events, transcript } = await expectCarriedOn(run, before);
    expect(JSON.stringify([events, transcript, run.requests])).not.toContain(SECRET);
  });

  test('live commands run once and report once, and their dependants follow', async () => {
    const { run, build, lint, ledger, before } = old.waitingOnCommands;
    expect(before.tasks.map(({ status }) => status)).toEqual(['running', 'queued', 'queued', 'running', 'queued']);
    // The lint ended while nothing was up.
    await run.tasksAre('running', 'queued', 'queued', 'failed', 'skipped');
    expect(lines(ledger)).toEqual([]);
    build.open();
    await run.completes();

    expect([build.arrivals().length, lint.arrivals().length]).toEqual([1, 1]);
    expect(lines(ledger)).toEqual(['build', 'test', 'ship']);
    expect(['built-42', 'unclean-42'].map((words) => timesTold(run, words))).toEqual([1, 1]);
    expect(run.notifications.toSorted((a, b) => a.task_id.localeCompare(b.task_id))).toMatchObject([
      { task_id: 'bg_0001', status: 'completed', exit_code: '0' },
      { task_id: 'bg_0002', status: 'completed' },
      { task_id: 'bg_0003', status: 'completed' },
      { task_id: 'bg_0004', status: 'failed', exit_code: '7' },
      { task_id: 'bg_0005', status: 'skipped' },
    ]);
    expect((await app.client.taskOutput(run.id, 'bg_0001')).text).toBe('begun-42\nbuilt-42\n');
    await expectCarriedOn(run, before);
  });

  test('an approved call runs once, and the next call still needs approval', async () => {
    const { run, ledger, before } = old.awaitingApproval;
    const pending = async () => (await run.get()).pendingApprovals;
    expect(await pending()).toMatchObject(before.view.pendingApprovals);
    expect(lines(ledger)).toEqual([]);
    await app.client.decide(run.id, before.view.pendingApprovals[0].id, { approve: true });
    await expect.poll(pending).toMatchObject([{ input: { command: expect.stringContaining('production') } }]);
    await app.client.decide(run.id, (await pending())[0].id, { approve: false });
    await run.reaches('completed');

    expect(lines(ledger)).toEqual(['staging']);
    expect(timesTold(run, 'staging-42')).toBe(1);
    await expectCarriedOn(run, before);
  });

  test('every released tool works, on files and tasks from before', async () => {
    const { run, reader, serverShell, before } = old.aboutToUseEveryTool;
    await run.say('Use your tools.');
    await reader.reached();
    await run.reaches('waiting');
    await gone(serverShell);
    reader.open();
    await run.completes();

    const called = run.requests
      .at(-1)
      .body.messages.flatMap(({ content }) => content.flatMap(({ name }) => name ?? []));
    expect(new Set(called)).toEqual(new Set(run.requests[0].body.tools.map(({ name }) => name)));
    expect(toldTo(run).filter(({ is_error }) => is_error)).toEqual([]);
    expect(resultOf(run, 'read')).toContain('colour: red');
    expect(resultOf(run, 'bash')).toMatch(/colour: green.*size: large/);
    expect(resultOf(run, 'list')).toMatch(/bg_0001.*bg_0002|bg_0002.*bg_0001/);
    expect(resultOf(run, 'check')).toContain('serving-42');
    expect(await run.file('typed.txt')).toBe('typed\n');
    expect((await run.statuses()).slice(0, 2)).toEqual(['completed', 'killed']);
    // The wait held the reply's results back until the reader had ended.
    expect(JSON.stringify(run.requests[before.requestCount + 1].body.messages.at(-1))).toContain('read-42');
    await expectCarriedOn(run, before);
  });

  test('a run that has continued as new carries on, and does so again', async () => {
    const { run, slow, ledger, steps, before } = old.continuedAsNew;
    expect(before.histories.length).toBeGreaterThan(1);
    slow.open();
    await run.completes();

    expect(lines(ledger)).toEqual(steps);
    expect([slow.arrivals().length, timesTold(run, 'slow-42')]).toEqual([1, 1]);
    const after = await expectCarriedOn(run, before);
    expect(after.histories.length).toBeGreaterThan(before.histories.length);
  });
});
