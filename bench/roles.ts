// Separate roles on a store in a shared folder, with the Temporal that a `serve` beside them embeds.
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { MeanwhileClient } from '../src/client/index.js';
import { toolCall } from '../src/testing/replies.js';
import { spawnRole, TOKEN } from '../test/support/server-process.js';
import { git, makeRepository } from './repositories.js';
import {
  complete,
  counted,
  finished,
  median,
  range,
  report,
  scripted,
  sized,
  spread,
  steps,
  timed,
  times,
  withProduct,
} from './rig.js';

const FILES = sized(50_000, 200);
const ROUNDS = sized(3, 1);

async function withPool(stack, use) {
  const store = join(stack.dataDirs[0], 'pool-store');
  const env = {
    ...stack.env,
    TEMPORAL_ADDRESS: `127.0.0.1:${stack.env.MEANWHILE_TEMPORAL_PORT}`,
    MEANWHILE_TASK_QUEUE: 'pool',
    MEANWHILE_PORT: '0',
    MEANWHILE_STORE: store,
    MEANWHILE_DATA_DIR: join(stack.dataDirs[0], 'pool-runner'),
  };
  const roles = [];
  const start = (name) => roles[roles.push(spawnRole([name], env)) - 1];
  try {
    const [url] = await Promise.all([start('api').ready, start('runner').ready]);
    return await use({ client: new MeanwhileClient({ url, token: TOKEN }), start, store });
  } finally {
    await Promise.all(roles.map((role) => role.kill()));
  }
}

export function coldWorker() {
  const measure = async ({ client, start }) => {
    const delays = [];
    for (const job of range(sized(5, 1)).map(() => steps(0))) {
      const { id } = await client.createRun({ prompt: 'Go.', model: job.model });
      const startedAt = performance.now();
      const worker = start('worker');
      await finished(client, id);
      delays.push(job.calls[0].receivedAt - startedAt);
      await worker.kill();
      await sleep(2000);
    }
    report('`meanwhile worker`, cold, to its first model request', spread(delays));
  };
  return withProduct('none', (stack) => withPool(stack, measure));
}

const editOf = (text) => [toolCall('edit_file', { path: 'd0/f0.txt', old_text: 'file 0', new_text: `file 0 ${text}` })];

const bytesIn = (folder) =>
  readdirSync(folder, { recursive: true }).reduce(
    (sum, path) => sum + (/\/blobs\//.test(path) ? statSync(join(folder, path)).size : 0),
    0,
  );

export function largeRepository() {
  return withProduct('none', async (stack) => {
    const scratch = `${stack.dataDirs[0]}-repositories`;
    const origin = join(scratch, 'origin');
    const workspace = { git: { url: `file://${origin}` } };
    const took = { clone: [], start: [], plainDiff: [], diff: [] };
    try {
      await makeRepository(origin, FILES);
      await complete(stack, steps(1));
      for (const round of range(ROUNDS)) {
        const copy = join(scratch, `clone-${round}`);
        await execa('sync');
        took.clone.push(await timed(() => git(scratch, 'clone', '--quiet', workspace.git.url, copy)));
        writeFileSync(join(copy, 'd0/f0.txt'), 'edited\n');
        // What it takes to get a patch with the new files in it.
        took.plainDiff.push(
          await timed(() => git(copy, 'add', '--all').then(() => git(copy, 'diff', '--cached', '--binary'))),
        );

        const job = scripted((call) => (call === 0 ? editOf('edited') : 'Done.'));
        await execa('sync');
        const sentAt = performance.now();
        const id = await complete(stack, job, { workspace });
        took.start.push(job.calls[0].receivedAt - sentAt);
        took.diff.push(await timed(() => stack.client.diff(id)));
      }
      const compare = (ours, plain) => [
        `${median(ours).toFixed(0)} ms`,
        times(median(ours) / median(plain), `plain git (${median(plain).toFixed(0)} ms)`),
      ];
      report(`${counted(FILES)} files: start`, ...compare(took.start, took.clone));
      report(`${counted(FILES)} files: diff`, ...compare(took.diff, took.plainDiff));

      await withPool(stack, async ({ client, start, store }) => {
        await start('worker').ready;
        const job = scripted((call) => [editOf('first'), editOf('second'), editOf('third')][call] ?? 'Done.');
        const { id } = await client.createRun({ prompt: 'Go.', model: job.model, workspace, approvals: 'all' });
        const editAndSave = async () => {
          await client.decide(id, (await client.wait(id)).pendingApprovals[0].id, { approve: true });
          await client.wait(id);
          const askedAt = Date.now();
          // A read of a live run asks for a save, but gives up waiting for a long one.
          const savedAt = async () =>
            Date.parse(
              (
                await fetch(`${client.url}/v1/runs/${id}/diff`, { headers: { authorization: `Bearer ${TOKEN}` } })
              ).headers.get('x-saved-at'),
            );
          while (!((await savedAt()) >= askedAt));
          return { ms: Date.now() - askedAt, bytes: bytesIn(store) };
        };
        const [first, second] = [await editAndSave(), await sleep(3000).then(editAndSave)];
        report(
          `${counted(FILES)} files: save after one edit`,
          `${second.bytes - first.bytes} bytes, ${second.ms} ms`,
          `the first save: ${(first.bytes / 2 ** 20).toFixed(0)} MB`,
        );
        await client.deleteRun(id);
      });
    } finally {
      await execa('rm', ['-rf', scratch]);
    }
  });
}
