import { toolCall } from '../src/testing/replies.js';
import { complete, gaps, median, range, report, scripted, spread, times, withProduct } from './rig.js';

const STEPS = 10;

/** Each read is of another file of 200 lines, so that nothing is stored already. */
async function stepTimesWith(stack, count) {
  const pathOf = (step, index) => `src/${step}-${index}.js`;
  const paths = range(STEPS).flatMap((step) => range(10).map((index) => pathOf(step, index)));
  const files = Object.fromEntries(paths.map((path) => [path, `// ${path}\n`.repeat(200)]));
  const job = scripted((step, { results }) => {
    if (step > 0 && (results.length !== count || results.some(({ isError }) => isError)))
      throw new Error('A read failed.');
    return step < STEPS ? range(count).map((index) => toolCall('read_file', { path: pathOf(step, index) })) : 'Done.';
  });
  await complete(stack, job, { workspace: { files } });
  return gaps(job.calls);
}

/** Request-to-request times of 80 steps of each kind, in turns, after 40 of each that warm the process up. */
export function reads() {
  return withProduct('none', async (stack) => {
    const rounds = [];
    for (const _ of range(12)) rounds.push([await stepTimesWith(stack, 1), await stepTimesWith(stack, 10)]);
    const [one, ten] = range(2).map((kind) => rounds.slice(4).flatMap((round) => round[kind]));
    report('A step with one read', spread(one));
    report('A step with ten reads', spread(ten), times(median(ten) / median(one), 'one read'));
  });
}
