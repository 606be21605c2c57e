// Builds a copy of the project with the tool and the kind of task that docs/extending.md adds.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { App, bash, scratchFolder, toolCall } from '../support/harness.js';

const app = new App();
const root = scratchFolder();
const sleep = (seconds, name) => toolCall('sleep', { seconds, name });

function addToList(path, imports, opening, lines) {
  const source = readFileSync(join(root, path), 'utf8');
  expect(source).toContain(opening);
  writeFileSync(join(root, path), `${imports}\n${source.replace(opening, `${opening}\n${lines}`)}`);
}

beforeAll(async () => {
  for (const name of ['src', 'package.json', 'tsconfig.json']) cpSync(name, join(root, name), { recursive: true });
  symlinkSync(resolve('node_modules'), join(root, 'node_modules'));
  for (const [, path, code] of readFileSync('docs/extending.md', 'utf8').matchAll(/```ts\n\/\/ (\S+)\n(.*?)```/gs))
    writeFileSync(join(root, path), code);
  const tools = "import { makeEmptyTool } from './make-empty.js'; import { sleepTool } from './sleep.js';";
  addToList('src/tools/index.ts', tools, 'TOOLS: Tool[] = [', 'makeEmptyTool, sleepTool,');
  addToList(
    'src/workflows/tasks/kinds.ts',
    "import { sleepKind } from './sleep.js';",
    'TaskKind> = {',
    'sleep: sleepKind,',
  );
  await execa(process.execPath, [resolve('scripts/build.mjs')], { cwd: root });
  await app.open();
});
afterAll(() => app.close());

const useCopy = () => app.restart('SIGTERM', {}, join(root, 'dist/cli/main.js'));

test('a run that exists cannot call a tool that was added later', async () => {
  const run = await app.start(['Done.', [toolCall('make_empty', { path: 'a' })], 'Done.']);
  await run.completes();
  await useCopy();
  await run.say('Go on.');
  await run.completes();
  expect(run.results).toMatchObject([{ isError: true, text: expect.stringContaining('no tool "make_empty"') }]);
});

test('a new tool is offered, guarded by its effect, and run', async () => {
  const run = await app.start([[toolCall('make_empty', { path: 'a' })], 'Done.'], { approvals: 'all' });
  const [approval] = (await run.wait()).pendingApprovals;
  expect(approval.tool).toBe('make_empty');
  await app.client.decide(run.id, approval.id, { approve: true });
  await run.completes();
  expect(await run.file('a')).toBe('');
});

test('a new kind of task is waited for, notifies and is killed like any other', async () => {
  const run = await app.start([
    [
      sleep(0.2, 'nap'),
      bash('echo awake', { after: ['nap'] }),
      sleep(3600, 'night'),
      toolCall('kill_background', { task_id: 'night' }),
    ],
    ...Array(3).fill('Waiting.'),
  ]);
  await run.completes();
  expect(await run.statuses()).toEqual(['completed', 'completed', 'killed']);
  expect(run.notifications.map(({ command }) => command)).toEqual(['sleep 0.2 s', 'echo awake']);
});
