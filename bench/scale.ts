import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { temporalMarker } from '../src/server/embedded-temporal.js';
import { processesMarked } from '../src/support/processes.js';
import { bash, toolCall } from '../src/testing/replies.js';
import {
  baseline,
  complete,
  finished,
  inSandbox,
  median,
  productStepTimes,
  quantile,
  range,
  report,
  scripted,
  spread,
  steps,
  times,
  withProduct,
} from './rig.js';

const LANES = 10;
const SETTLE_MS = 20_000;
const WATCH_MS = 30_000;
const TICKS_PER_SECOND = 100;

/** Over the middle three fifths of the requests, when all the runs are under way. */
function stepsPerSecond(jobs) {
  const arrivals = jobs.flatMap(({ calls }) => calls.map(({ receivedAt }) => receivedAt));
  return (0.6 * arrivals.length * 1000) / (quantile(arrivals, 0.8) - quantile(arrivals, 0.2));
}

export function busy() {
  return withProduct('none', async (stack) => {
    const [textbook, own] = range(2).map(() => range(50).map(() => steps(16)));
    await baseline('textbook', stack, textbook);
    await Promise.all(own.map((job) => complete(stack, job)));
    const [theirs, ours] = [stepsPerSecond(textbook), stepsPerSecond(own)];
    report('50 busy runs', `${ours.toFixed(0)} steps/s`, times(ours / theirs, `B (${theirs.toFixed(0)} steps/s)`));
  });
}

function readProc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

const statOf = (pid) => readProc(pid, 'stat').replace(/.*\) /s, '').split(' ');
const total = (pids, of) => pids.reduce((sum, pid) => sum + (of(pid) || 0), 0);
const megabytes = (pids) =>
  total(pids, (pid) => Number(/^Pss: +(\d+)/m.exec(readProc(pid, 'smaps_rollup'))?.[1])) / 1024;
const cpuSeconds = (pids) => total(pids, (pid) => Number(statOf(pid)[11]) + Number(statOf(pid)[12])) / TICKS_PER_SECOND;

/** The server's descendants, by what they are. */
function processesOf({ server, dataDirs: [dataDir] }) {
  const children = new Map();
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const parent = Number(statOf(pid)[1]);
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const below = (pid) => (children.get(pid) ?? []).flatMap((child) => [child, ...below(child)]);
  const temporal = processesMarked(temporalMarker(dataDir)).map((identity) => Number.parseInt(identity, 10));
  const groups = { temporal, ours: [server.pid], commands: [], sandbox: [] };
  for (const pid of below(server.pid).filter((each) => !temporal.includes(each))) {
    const line = readProc(pid, 'cmdline');
    if (/^\S*(bwrap|slirp4netns)|network(-\d+|\.pl)/.test(line)) groups.sandbox.push(pid);
    else groups[/supervisor/.test(line) ? 'ours' : 'commands'].push(pid);
  }
  return groups;
}

async function inLanes(items, work) {
  const queue = [...items];
  const lane = async () => {
    for (let item = queue.shift(); item !== undefined; item = queue.shift()) await work(item);
  };
  await Promise.all(range(LANES).map(lane));
}

/** Parks `count` runs, each on a command that reads its stdin. Returns how to let them all complete. */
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
  return () => inLanes(ids, (id) => client.sendMessage(id, { text: 'Finish.' }).then(() => finished(client, id)));
}

export async function waiting() {
  await withProduct('none', async (stack) => {
    const alone = await productStepTimes(stack);
    const before = processesOf(stack);
    const [oursBefore, temporalBefore] = [megabytes(before.ours), megabytes(before.temporal)];
    const release = await park(stack, 1000);
    const { ours, temporal, commands } = processesOf(stack);
    const each = (mb) => `${(mb / 1000).toFixed(2)} MB a run`;
    const apart = `Temporal ${each(megabytes(temporal) - temporalBefore)}; the command ${each(megabytes(commands))}`;
    report(
      '1,000 waiting runs: our memory',
      `${each(megabytes(ours) - oursBefore)} (${each(megabytes(ours))} with the idle server)`,
      apart,
    );
    const used = [cpuSeconds(ours), cpuSeconds(temporal)];
    await sleep(WATCH_MS);
    const [own, theirs] = [ours, temporal].map(
      (pids, index) => ((cpuSeconds(pids) - used[index]) * 100_000) / WATCH_MS,
    );
    report('1,000 waiting runs: CPU', `${(own + theirs).toFixed(1)}% of a core`, `${theirs.toFixed(1)}% is Temporal`);
    const crowded = await productStepTimes(stack);
    report(
      "1,000 waiting runs: a new run's step",
      spread(crowded),
      times(median(crowded) / median(alone), 'its step alone'),
    );
    await release();
    report('1,000 waiting runs: completed', '1,000');
  });
  await inSandbox("The sandbox's memory", async (stack) => {
    const release = await park(stack, 100);
    report(
      "The sandbox's memory, 100 waiting runs",
      `${(megabytes(processesOf(stack).sandbox) / 100).toFixed(2)} MB a run`,
    );
    await release();
  });
}
