// What the benchmarks share: one scripted model that keeps the times, and the product.
import { bash } from '../src/testing/replies.js';
import { startStack } from '../test/support/stack.js';

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
export const median = (values) => quantile(values, 0.5);
export const spread = (values) => `${median(values).toFixed(1)} ms (p99 ${quantile(values, 0.99).toFixed(1)})`;
export const times = (ratio, of) => `${ratio.toFixed(2)} × ${of}`;
export const counted = (value) => value.toLocaleString('en');
/** The second is for `--small`. */
export const sized = (full, small) => (process.env.BENCH_SMALL ? small : full);
export const range = (length) => Array.from({ length }, (_, index) => index);
export const gaps = (calls) => calls.slice(1).map(({ receivedAt }, index) => receivedAt - calls[index].receivedAt);

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Hands main.ts a row's cells, by the names of their columns. */
export const reportRow = (cells) => console.log(JSON.stringify(cells));
export const report = (Measure, Figure, Beside = '') => reportRow({ Measure, Figure, Beside });

const scripts = new Map();

/** Registers a script. `calls` fills with when each request arrived and when its reply was ready. */
export function scripted(answer) {
  const job = { model: `job-${scripts.size}`, calls: [] };
  scripts.set(job.model, async (request) => {
    const reply = await answer(job.calls.length, request);
    job.calls.push({ receivedAt: request.receivedAt, answeredAt: performance.now() });
    // Few tokens, so that no run is compacted and each request holds the whole transcript.
    const content = typeof reply === 'string' ? [{ type: 'text', text: reply }] : reply;
    return { ...(Array.isArray(content) ? { content } : content), usage: { input_tokens: 100 } };
  });
  return job;
}

export const route = (request) => scripts.get(request.body.model)(request);
export const steps = (count, command = 'echo hello') => scripted((step) => (step < count ? [bash(command)] : 'Done.'));

export async function finished(client, id) {
  const { status, error } = await client.wait(id);
  if (status !== 'completed') throw new Error(`${id} ended as ${status}: ${error?.message}`);
  return id;
}

export async function complete({ client }, { model }, request) {
  return finished(client, (await client.createRun({ prompt: 'Go.', model, ...request })).id);
}

/**
 * `meanwhile serve` with its default settings, but for the sandbox. Like a baseline it has `run`, which runs jobs at
 * once, and `pid`.
 */
export async function startProduct(sandbox, program) {
  const stack = await startStack(route, { MEANWHILE_SANDBOX: sandbox }, {}, program);
  return Object.assign(stack, {
    pid: stack.server.pid,
    run: (...jobs) => Promise.all(jobs.map((job) => complete(stack, job, { limits: { maxTurns: 5000 } }))),
    [Symbol.asyncDispose]: stack.close,
  });
}

export async function withProduct(sandbox, use) {
  await using stack = await startProduct(sandbox);
  return await use(stack);
}

/** Nothing, and a row that says so, where this machine has no sandbox. */
export function startSandboxed(measure) {
  return startProduct('bubblewrap').catch((error) => {
    if (!error.message.includes('The sandbox does not work')) throw error;
    report(measure, 'not measured: no sandbox here');
  });
}

/** Measures again in the sandbox, where this machine has one. */
export async function inSandbox(measure, use) {
  await using stack = await startSandboxed(measure);
  if (stack) await use(stack);
}
