import { setTimeout as sleep } from 'node:timers/promises';
import { bash } from '../src/testing/replies.js';
import { finished, range, report, scripted, sized, withProduct } from './rig.js';

/** From starting the server again, after a kill -9, until a run in each kind of step has called the model. */
export function recovery() {
  return withProduct('none', async (stack) => {
    const delays = [];
    for (const _ of range(sized(3, 1))) {
      const firstReplies = [
        () => sleep(1500, 'Lost.'),
        () => [bash('sleep 1.5')],
        () => [bash('sleep 1.5', { run_in_background: true })],
      ];
      const jobs = firstReplies.map((reply) => scripted((call) => (call === 0 ? reply() : 'Done.')));
      const runs = await Promise.all(jobs.map(({ model }) => stack.client.createRun({ prompt: 'Go.', model })));
      await sleep(1200);
      await stack.victims[0].crash();
      const restartedAt = performance.now();
      await Promise.all(runs.map(({ id }) => finished(stack.client, id)));
      delays.push(
        Math.max(...jobs.map(({ calls }) => calls.find(({ receivedAt }) => receivedAt > restartedAt).receivedAt)) -
          restartedAt,
      );
    }
    report(
      'Restart after kill -9 to back at work',
      `${(Math.max(...delays) / 1000).toFixed(1)} s at worst of ${delays.length}`,
    );
  });
}
