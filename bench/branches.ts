// What checkpoints cost a run, and what sub-agents save it.
import { setTimeout as sleep } from 'node:timers/promises';
import { removeTree } from '../src/support/remove-tree.js';
import { bash, toolCall } from '../src/testing/replies.js';
import { startStack } from '../test/support/stack.js';
import { makeRepository } from './repositories.js';
import { complete, counted, median, range, report, route, scripted, sized, timed, times, withProduct } from './rig.js';

const FILES = sized(5000, 300);
const MODEL_MS = 1000;
const TURNS = sized(15, 2);
const ROUNDS = sized(3, 1);
const TEST_SECONDS = sized([10, 30], [1]);
const MODULES = ['d0', 'd1', 'd2'];

const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
const slowly = (answer) => scripted((_, request) => sleep(MODEL_MS, answer(request)));

function withRepository(use) {
  return withProduct('none', async (stack) => {
    const origin = `${stack.dataDirs[0]}-origin`;
    try {
      await makeRepository(origin, FILES);
      return await use(stack, { git: { url: `file://${origin}` } });
    } finally {
      await removeTree(origin);
    }
  });
}

/** The same run, from its create to its end, on a server with checkpoints and on one without, in turns. */
export function checkpoints() {
  return withRepository(async (stack, workspace) => {
    const without = await startStack(route, { MEANWHILE_SANDBOX: 'none', MEANWHILE_CHECKPOINTS: 'false' });
    const job = () => slowly(({ turn }) => (turn < TURNS ? [bash(`echo ${turn} >> d0/f${turn}.txt`)] : 'Done.'));
    const took = new Map([
      [stack, []],
      [without, []],
    ]);
    const ids = [];
    try {
      for (const [server] of took)
        await complete(
          server,
          scripted(() => 'Warm.'),
          { workspace },
        );
      for (const round of range(ROUNDS)) {
        for (const [server, all] of round % 2 ? [...took].reverse() : took) {
          const id = `round-${round}`;
          all.push(await timed(() => complete(server, job(), { id, workspace })));
          if (server === stack) ids.push(id);
        }
      }
    } finally {
      await without.close();
    }
    const kept = (await Promise.all(ids.map((id) => stack.client.checkpoints(id))))
      .flat()
      .filter(({ turn }) => turn > 0);
    const [own, plain] = [...took.values()].map(median);
    const name = `${counted(FILES)} files and a 1 s model`;
    report(`${name}: a run with checkpoints`, seconds(own), times(own / plain, 'without'));
    report(`${name}: turns that have one`, `${kept.length} of ${ROUNDS * (TURNS + 1)}`);
  });
}

const workOn = (module, testSeconds) => [
  [toolCall('read_file', { path: `${module}/f${module[1] * 100}.txt` })],
  [toolCall('write_file', { path: `${module}/new.txt`, content: module })],
  [bash(`sleep ${testSeconds}; test -s ${module}/new.txt`, { run_in_background: false })],
];

export function agents() {
  return withRepository(async (stack, workspace) => {
    const repliesFor = (testSeconds) => ({
      alone: MODULES.flatMap((module) => workOn(module, testSeconds)),
      tree: [
        [
          ...MODULES.map((name) => toolCall('start_agent', { prompt: name, name })),
          bash('true', { after: MODULES, run_in_background: false }),
        ],
        MODULES.map((name) => toolCall('merge_agent', { task_id: name })),
      ],
      ...Object.fromEntries(MODULES.map((module) => [module, workOn(module, testSeconds)])),
    });
    async function timeOf(prompt, replies) {
      const job = slowly(({ prompt, turn }) => replies[prompt][turn] ?? 'Done.');
      const ms = await timed(() =>
        complete(stack, job, { id: job.model, prompt, workspace, limits: { maxAgents: 3 } }),
      );
      for (const module of MODULES) await stack.client.file(job.model, `${module}/new.txt`);
      return ms;
    }
    for (const testSeconds of TEST_SECONDS) {
      const replies = repliesFor(testSeconds);
      const [alone, tree] = [await timeOf('alone', replies), await timeOf('tree', replies)];
      report(
        `Three sub-agents with tests of ${testSeconds} s, merged`,
        seconds(tree),
        times(tree / alone, `one agent (${seconds(alone)})`),
      );
    }
  });
}
