// What a request costs as runs pile up, and how long it keeps the others waiting.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { folderStore } from '../src/store/folder-store.js';
import { pause } from '../src/support/repeat.js';
import { TOKEN } from '../test/support/server-process.js';
import { storeUnlistedRuns } from '../test/support/stored-runs.js';
import { complete, median, range, report, startProduct, steps, timed, times, withProduct } from './rig.js';

const [FEW, MANY] = (process.env.BENCH_RUNS ?? '1000,100000').split(',').map(Number);
const ROUNDS = 30;
const QUERIES = ['', 'status=running', 'status=completed', 'metadata.team=team-3', 'metadata.rare=true&status=running'];
const milliseconds = (value) => `${value.toFixed(1)} ms`;
const count = (value) => value.toLocaleString('en');

const ask = ({ client }, path, init) =>
  fetch(client.url + path, { ...init, headers: { authorization: `Bearer ${TOKEN}` } });

/** The slowest answer to a request that needs nothing, sent again and again during `work`. No block was longer. */
async function longestWait(stack, work) {
  let isOver = false;
  const done = work().finally(() => {
    isOver = true;
  });
  done.catch(() => {});
  let longest = 0;
  while (!isOver) {
    longest = Math.max(longest, await timed(async () => (await ask(stack, '/nothing')).text()));
    await pause(2);
  }
  await done;
  return longest;
}

async function page(stack, query, expected = 50) {
  const { data } = await (await ask(stack, `/v1/runs?${query}`)).json();
  if (data?.length !== expected) throw new Error(`?${query} gave ${data?.length} runs.`);
}

/** A server whose store has so many runs of the first release, and builds its index as it starts again. */
async function startWithRuns(size) {
  const stack = await startProduct('none');
  const root = join(stack.dataDirs[0], 'store');
  await stack.server.kill();
  const store = folderStore(root);
  await store.removeFolder('lists');
  await storeUnlistedRuns(store, 0, size);
  await stack.victims[0].crash();
  await stack.server.ready;
  return Object.assign(stack, { isIndexed: () => existsSync(join(root, 'lists/built')) });
}

async function indexed(stack) {
  while (!stack.isIndexed()) await pause(50);
}

/** Pages of 50 on the folder store, the two sizes in turns, after as many that warm the processes up. */
export async function lists() {
  await using few = await startWithRuns(FEW);
  await indexed(few);
  await using many = await startWithRuns(MANY);
  let wait;
  const took = await timed(async () => {
    wait = await longestWait(many, () => indexed(many));
  });
  report(
    `Building the index of ${count(MANY)} runs`,
    `${(took / 1000).toFixed(1)} s`,
    `longest wait ${milliseconds(wait)}`,
  );

  for (const query of QUERIES) {
    const rounds = [];
    for (const _ of range(2 * ROUNDS))
      rounds.push([await timed(() => page(few, query)), await timed(() => page(many, query))]);
    const [small, large] = range(2).map((size) => median(rounds.slice(ROUNDS).map((round) => round[size])));
    report(
      `A page of \`/v1/runs${query && `?${query}`}\` at ${count(MANY)} runs`,
      milliseconds(large),
      times(large / small, `${count(FEW)} runs`),
    );
  }
  const largest = () => Promise.all(range(10).map(() => page(many, 'limit=1000', 1000)));
  report('The longest wait beside ten pages of 1,000 runs', milliseconds(await longestWait(many, largest)));
}

/** 50 creates at once, each with a file of nearly 16 MiB. */
export function largeBodies() {
  return withProduct('none', async (stack) => {
    await complete(stack, steps(1));
    const files = { large: 'a line of text\n'.repeat(1_040_000) };
    const body = Buffer.from(JSON.stringify({ prompt: 'Go.', model: steps(0).model, workspace: { files } }));
    const answers = [];
    const wait = await longestWait(stack, async () => {
      await Promise.all(range(50).map(async () => answers.push(await upload(stack, body))));
      for (const { run } of answers) if (run.id) await stack.client.wait(run.id);
    });
    const refused = answers.filter(({ status }) => status === 429);
    if (answers.some(({ status }) => status !== 201 && status !== 429)) throw new Error('A request failed.');
    const slowest = Math.max(...refused.map(({ took }) => took));
    report(
      'The longest wait beside 50 requests of 16 MiB',
      milliseconds(wait),
      `${refused.length} get 429, within ${milliseconds(slowest)}`,
    );
  });
}

/** Not by `fetch`, which copies each body and would hold up this process, where the waits are timed. */
async function upload({ client }, body) {
  const start = performance.now();
  const sent = request(`${client.url}/v1/runs`, { method: 'POST', headers: { authorization: `Bearer ${TOKEN}` } });
  const [response] = await once(sent.end(body), 'response');
  return { status: response.statusCode, took: performance.now() - start, run: await json(response) };
}
