import { toolCall } from '../src/testing/replies.js';
import { complete, gaps, median, range, report, scripted, sized, spread, times, withProduct } from './rig.js';

const STEPS = 10;
const WARM_UP_ROUNDS = sized(4, 0);
const ROUNDS = sized(8, 1);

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

/** Request-to-request times of the two kinds, in turns. */
export function reads() {
  return withProduct('none', async (stack) => {
    const rounds = [];
    for (const _ of range(WARM_UP_ROUNDS + ROUNDS))
      rounds.push([await stepTimesWith(stack, 1), await stepTimesWith(stack, 10)]);
    const [one, ten] = range(2).map((kind) => rounds.slice(WARM_UP_ROUNDS).flatMap((round) => round[kind]));
    report('A step with one read', spread(one));
    report('A step with ten reads', spread(ten), times(median(ten) / median(one), 'one read'));
  });
}
