import { historyFromJSON } from '@temporalio/common/proto-utils';
import proto from '@temporalio/proto';
import { bash } from '../src/testing/replies.js';
import { startBaseline } from './baselines/start.js';
import { counted, median, report, scripted, sized, steps, withProduct } from './rig.js';

const PRINT_4_KB = `printf '%4096s' "$RANDOM" | tr ' ' x`;
const WARM_UP_STEPS = sized(150, 1);
const [EARLY, LATE] = sized([100, 1000], [40, 50]);
const TASKS = sized(300, 9);
/** The 40 steps that end with that one. */
const around = (values, step) => median(values.slice(step - 40, step));

/** The encoded size of the events from each model call to the next. */
function bytesOfSteps(histories) {
  const sizes = [];
  for (const event of histories.flatMap((history) => historyFromJSON(history).events)) {
    if (event.activityTaskScheduledEventAttributes?.activityType.name === 'callModel') sizes.push(0);
    if (sizes.length > 0)
      sizes[sizes.length - 1] += proto.temporal.api.history.v1.HistoryEvent.encode(event).finish().length;
  }
  return sizes;
}

/** From a reply being ready to the next request arriving: the scripted model's own work is left out. */
function growthOf({ calls }) {
  const own = calls.slice(1).map(({ receivedAt }, index) => receivedAt - calls[index].answeredAt);
  const [early, late] = [around(own, EARLY), around(own, LATE)];
  return `${early.toFixed(1)} → ${late.toFixed(1)} ms (${late < early ? '' : '+'}${(late - early).toFixed(1)})`;
}

export function growth() {
  return withProduct('none', async (stack) => {
    await using baseline = await startBaseline('plain', stack);
    const [plain, own] = [steps(LATE, PRINT_4_KB), steps(LATE, PRINT_4_KB)];
    await baseline.run(steps(WARM_UP_STEPS));
    await baseline.run(plain);
    await stack.run(steps(WARM_UP_STEPS));
    const [id] = await stack.run(own);
    const sizes = bytesOfSteps(await stack.client.histories(id));
    report(
      'History for a step with a 4 KB result',
      `${counted(around(sizes, EARLY))} bytes at step ${EARLY}`,
      `${counted(around(sizes, LATE))} at step ${counted(LATE)}`,
    );
    report(`Time for a step, from step ${EARLY} to step ${counted(LATE)}`, growthOf(own), `A: ${growthOf(plain)}`);
  });
}

export function endurance() {
  return withProduct('none', async (stack) => {
    const endings = [];
    const job = scripted((step, { notifications }) => {
      endings.push(...notifications.map(({ task_id }) => task_id));
      if (step >= LATE) return 'Done.';
      return [
        step % 3 === 0 && step < 3 * TASKS
          ? bash('sleep 2; echo done', { run_in_background: true })
          : bash('echo hello'),
      ];
    });
    const [id] = await stack.run(job);
    if (endings.length !== TASKS || new Set(endings).size !== TASKS)
      throw new Error(`${endings.length} endings arrived for ${TASKS} tasks`);
    const executions = (await stack.client.histories(id)).length;
    report(
      `A run of ${counted(LATE)} steps and ${TASKS} tasks`,
      `completed over ${executions} executions`,
      'each ending once',
    );
  });
}
