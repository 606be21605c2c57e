import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { replayFiles, replayHistories } from '../../src/testing/replay.js';
import { scratchFolder } from '../support/harness.js';
import { SCENARIOS } from '../support/history-scenarios.js';
import { meanwhile } from '../support/server-process.js';

const recorded = (name) => resolve('test/histories', `${name}.json`);

test('every recorded history replays against the current workflow', async () => {
  const names = readdirSync('test/histories').map((file) => file.replace('.json', ''));
  expect(names).toEqual(expect.arrayContaining(Object.keys(SCENARIOS)));
  const results = await replayFiles(names.map(recorded));
  expect(results.filter(({ error }) => error)).toEqual([]);
  expect(results.length).toBeGreaterThan(names.length);
});

test('no recorded history names the machine that made it', () => {
  for (const name of Object.keys(SCENARIOS)) {
    expect(readFileSync(recorded(name), 'utf8').match(/"stackTrace"|"\d+@|node_modules/g), name).toBeNull();
  }
});

test('a workflow that behaves otherwise fails to replay', async () => {
  const copy = scratchFolder();
  cpSync('dist', copy, { recursive: true });
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  const loop = join(copy, 'workflows/agent-run.js');
  writeFileSync(
    loop,
    readFileSync(loop, 'utf8').replace(
      "run.setStatus('waiting');",
      "await run.until(() => false, 1); run.setStatus('waiting');",
    ),
  );
  const [{ error, mismatch }] = await replayFiles([recorded('wake')], {
    workflowsPath: join(copy, 'workflows/index.js'),
  });
  expect(error).toMatch(
    /^At event \d+, in model turn 2, the history has .*, but the code came to a timer\.\nTemporal: .*nondeterminism/i,
  );
  expect(mismatch).toMatchObject({ turn: 2, replayed: 'a timer' });
});

test('a mismatch names the one step that differs, wherever it is', async () => {
  const cases = ['interrupt', 'outage', 'outlasted', 'service'].flatMap((name) => {
    const [{ events }] = [JSON.parse(readFileSync(recorded(name), 'utf8'))].flat();
    const calls = events.filter(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'callModel',
    );
    const history = structuredClone({ events });
    const { eventId, userMetadata } = calls.at(-1);
    history.events[eventId - 1].activityTaskScheduledEventAttributes.activityType.name = 'askOracle';
    const summary = atob(userMetadata.summary.data);
    const mismatch = {
      eventId: Number(eventId),
      turn: Number(/\d+/.exec(summary)),
      recorded: `the activity askOracle (${summary})`,
      replayed: `the activity callModel (${summary})`,
    };
    return { name, history, mismatch };
  });
  expect((await replayHistories(cases)).map(({ mismatch }) => mismatch)).toEqual(cases.map(({ mismatch }) => mismatch));
});

test('code that throws, or cannot be bundled, is named', async () => {
  const folder = scratchFolder();
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const workflowsPath = join(folder, 'workflows.js');
  writeFileSync(workflowsPath, 'export async function agentRun() { throw new TypeError("no such field"); }');
  const [{ mismatch }] = await replayFiles([recorded('wake')], { workflowsPath });
  expect(mismatch).toEqual({
    eventId: 6,
    recorded: 'the activity loadRun ("load run")',
    replayed: 'an error ("no such field")',
  });
  writeFileSync(workflowsPath, 'export * from "./nowhere.js";');
  await expect(replayFiles([recorded('wake')], { workflowsPath })).rejects.toThrow(/could not run[\s\S]*nowhere/);
});

test("replay prints nothing, and leaves Temporal's runtime to its caller", async () => {
  const program = `
    import { DefaultLogger, Runtime } from '@temporalio/worker';
    import { replayFiles } from 'meanwhile-agent/testing';
    const replay = () => replayFiles(['test/histories/wake.json']);
    const first = replay();
    const own = Runtime.install({ logger: new DefaultLogger('INFO') });
    const results = [...(await first), ...(await replay())];
    console.log(results.map(({ error }) => error ?? 'ok').join(), Runtime.instance() === own);
    await own.shutdown();`;
  const { all } = await execa(process.execPath, ['--input-type=module', '-e', program], { all: true });
  expect(all).toBe('ok,ok true');
});

test('meanwhile replay exits with 1 on a mismatch, and with 2 on what is not a history', async () => {
  const file = (content) => {
    const path = join(scratchFolder(), 'history.json');
    writeFileSync(path, content);
    return path;
  };
  const original = readFileSync(recorded('wake'), 'utf8');
  const savedOnWindows = file(`\uFEFF${original.replaceAll('\n', '\r\n')}`);
  const result = await meanwhile(['replay', savedOnWindows, file(original.replace('"callModel"', '"askOracle"'))]);
  expect(result).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/^ok .*\nFAIL .*At event \d+, in model turn 1, .*askOracle.*\n +Temporal: /),
  });
  for (const content of ['{', '{"events": []}', '[]']) {
    expect(await meanwhile(['replay', file(content)])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('history.json'),
    });
  }
});
