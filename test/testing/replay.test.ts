import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { replayFiles } from '../../src/testing/replay.js';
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
  const [{ error }] = await replayFiles([recorded('wake')], { workflowsPath: join(copy, 'workflows/index.js') });
  expect(error).toMatch(/nondeterminism/i);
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
  expect(result).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/^ok .*\nFAIL .*askOracle/) });
  for (const content of ['{', '{"events": []}', '[]']) {
    expect(await meanwhile(['replay', file(content)])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('history.json'),
    });
  }
});
