import { setTimeout as sleep } from 'node:timers/promises';
import { bash, toolCall } from '../src/testing/replies.js';
import { startBaseline } from './baselines/start.js';
import { cpuMs, descendantsOf, isTemporal, megabytes, readProc } from './processes.js';
import {
  counted,
  finished,
  gaps,
  inSandbox,
  median,
  quantile,
  range,
  report,
  scripted,
  sized,
  spread,
  steps,
  times,
  withProduct,
} from './rig.js';

const LANES = 10;
const SETTLE_MS = sized(10_000, 1000);
const WATCH_MS = sized(15_000, 1000);
const BUSY = sized(50, 3);
const WAITING = sized(1000, 10);
const WOKEN = sized(50, 5);
const SANDBOXED = sized(30, 3);

/** Over the middle three fifths of the requests, when all the runs are under way. */
function stepsPerSecond(jobs) {
  const arrivals = jobs.flatMap(({ calls }) => calls.map(({ receivedAt }) => receivedAt));
  return (0.6 * arrivals.length * 1000) / (quantile(arrivals, 0.8) - quantile(arrivals, 0.2));
}

export function busy() {
  return withProduct('none', async (stack) => {
    await using textbook = await startBaseline('textbook', stack);
    const paceOf = async (loop, count) => {
      const jobs = range(BUSY).map(() => steps(count));
      await loop.run(...jobs);
      return stepsPerSecond(jobs);
    };
    for (const loop of [textbook, stack]) await paceOf(loop, 2);
    const [theirs, ours] = [await paceOf(textbook, 12), await paceOf(stack, 12)];
    report(`${BUSY} busy runs`, `${ours.toFixed(0)} steps/s`, times(ours / theirs, `C (${theirs.toFixed(0)} steps/s)`));
  });
}

/** The server's descendants, by what they are. */
function processesOf({ server }) {
  const groups = { temporal: [], ours: [server.pid], commands: [], sandbox: [] };
  for (const pid of descendantsOf(server.pid)) {
    const line = readProc(pid, 'cmdline');
    if (isTemporal(pid)) groups.temporal.push(pid);
    else if (/^\S*(bwrap|slirp4netns)|(network|memory)(-\d+|\.pl)/.test(line)) groups.sandbox.push(pid);
    else groups[/supervisor/.test(line) ? 'ours' : 'commands'].push(pid);
  }
  return groups;
}

/** Request-to-request times, in runs of 20 steps. */
async function stepTimes(stack, runs) {
  const jobs = range(sized(runs, 1)).map(() => steps(20));
  for (const job of jobs) await stack.run(job);
  return jobs.flatMap(({ calls }) => gaps(calls));
}

async function inLanes(items, work) {
  const queue = [...items];
  const lane = async () => {
    for (let item = queue.shift(); item !== undefined; item = queue.shift()) await work(item);
  };
  await Promise.all(range(LANES).map(lane));
}

/** Parks `count` runs, each on a command that reads its stdin. Returns how to let some complete. */
async function park({ client }, count) {
  const ids = [];
  await inLanes(range(count), async () => {
    const { model } = scripted((call, { texts }) => {
      if (call === 0) return [bash('read -r line', { stdin: true })];
      return texts.includes('Finish.') ? [toolCall('write_stdin', { task_id: 'bg_0001', text: '\n' })] : 'Waiting.';
    });
    const { id } = await client.createRun({ prompt: 'Go.', model });
    for await (const { status } of client.events(id)) if (status === 'waiting') break;
    ids.push(id);
  });
  await sleep(SETTLE_MS);
  return (woken) =>
    inLanes(ids.slice(0, woken), (id) => client.sendMessage(id, { text: 'Finish.' }).then(() => finished(client, id)));
}

export async function waiting() {
  const name = `${counted(WAITING)} waiting runs`;
  await withProduct('none', async (stack) => {
    await stepTimes(stack, 8);
    const alone = await stepTimes(stack, 5);
    const before = processesOf(stack);
    const [oursBefore, temporalBefore] = [megabytes(before.ours), megabytes(before.temporal)];
    const release = await park(stack, WAITING);
    const { ours, temporal, commands } = processesOf(stack);
    const each = (mb) => `${(mb / WAITING).toFixed(2)} MB a run`;
    const apart = `Temporal ${each(megabytes(temporal) - temporalBefore)}; the command ${each(megabytes(commands))}`;
    report(
      `${name}: our memory`,
      `${each(megabytes(ours) - oursBefore)} (${each(megabytes(ours))} with the idle server)`,
      apart,
    );
    const used = [cpuMs(ours), cpuMs(temporal)];
    await sleep(WATCH_MS);
    const [own, theirs] = [ours, temporal].map((pids, index) => ((cpuMs(pids) - used[index]) * 100) / WATCH_MS);
    report(`${name}: CPU`, `${(own + theirs).toFixed(1)}% of a core`, `${theirs.toFixed(1)}% is Temporal`);
    const crowded = await stepTimes(stack, 5);
    report(`${name}: a new run's step`, spread(crowded), times(median(crowded) / median(alone), 'its step alone'));
    await release(WOKEN);
    report(`${name}: the oldest, woken`, `${WOKEN} of ${WOKEN} complete`);
  });
  await inSandbox("The sandbox's memory", async (stack) => {
    await park(stack, SANDBOXED);
    report(
      "The sandbox's memory",
      `${(megabytes(processesOf(stack).sandbox) / SANDBOXED).toFixed(2)} MB a waiting run`,
    );
  });
}
