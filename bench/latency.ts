import { setTimeout as sleep } from 'node:timers/promises';
import { bash } from '../src/testing/replies.js';
import { complete, median, range, report, scripted, sized, spread, steps, timed, times, withProduct } from './rig.js';
import { compareSteps } from './steps.js';

const WAKES = sized(30, 2);
const STARTS = sized(30, 2);

async function wakes(stack) {
  const delays = [];
  const job = scripted((call, { notifications: [ending], receivedAt }) => {
    if (ending) delays.push(performance.timeOrigin + receivedAt - Number(ending.summary.replace(',', '.')) * 1000);
    if (call > 0 && !ending) return 'Waiting.';
    return delays.length < WAKES ? [bash('sleep 0.4; echo $EPOCHREALTIME', { run_in_background: true })] : 'Done.';
  });
  await complete(stack, job);
  // Each task costs the call that starts it and the one that ends the turn; one more ends the run.
  return { delays, callsWhileWaiting: job.calls.length - 2 * WAKES - 1 };
}

async function starts(stack) {
  const delays = [];
  for (const job of range(STARTS).map(() => steps(0))) {
    const sentAt = performance.now();
    await complete(stack, job);
    delays.push(job.calls[0].receivedAt - sentAt);
    await sleep(100);
  }
  return delays;
}

export function latency() {
  return withProduct('none', async (stack) => {
    const plainStep = await compareSteps(stack);
    const ofPlain = (values) => times(median(values) / plainStep, "A's step");
    const { delays, callsWhileWaiting } = await wakes(stack);
    report("A command's exit to the model's request", spread(delays), ofPlain(delays));
    report('Model calls while waiting', `${callsWhileWaiting} in ${WAKES} waits`);
    const first = await starts(stack);
    report('POST to the first model request', spread(first), ofPlain(first));
  });
}

const MODEL_MS = 300;
const PLAN = [
  ['install', 3, []],
  ['generate', 2, ['install']],
  ['lint', 2, ['install']],
  ['unit', 4, ['install']],
  ['types', 3, ['generate']],
  ['build', 3, ['generate']],
  ['e2e', 4, ['build']],
  ['package', 2, ['lint', 'unit', 'types', 'e2e']],
];

function secondsUntilDone(wanted) {
  const [, seconds, after] = PLAN.find(([name]) => name === wanted);
  return seconds + Math.max(0, ...after.map(secondsUntilDone));
}

export function plan() {
  const thinking = (answer) => scripted((...request) => sleep(MODEL_MS).then(() => answer(...request)));
  return withProduct('none', async (stack) => {
    await complete(stack, steps(3));
    const planned = thinking((call) =>
      call === 0 ? PLAN.map(([name, seconds, after]) => bash(`sleep ${seconds}`, { name, after })) : 'Waiting.',
    );
    const blocking = thinking((call) =>
      PLAN[call] ? [bash(`sleep ${PLAN[call][1]}`, { run_in_background: false })] : 'Done.',
    );
    // At once, as both do little but sleep.
    const [own, blocked] = await Promise.all([planned, blocking].map((job) => timed(() => complete(stack, job))));
    // The call that ends the turn overlaps the first command, so only two are on the path.
    const ideal = secondsUntilDone('package') * 1000 + 2 * MODEL_MS;
    report(
      'A plan of 8 commands',
      `${(own / 1000).toFixed(2)} s, ${planned.calls.length} model calls`,
      times(own / ideal, `its critical path (${ideal / 1000} s)`),
    );
    report(
      'The same, blocking',
      `${(blocked / 1000).toFixed(2)} s, ${blocking.calls.length} model calls`,
      times(blocked / own, 'the plan'),
    );
  });
}
