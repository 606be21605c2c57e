import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash, toolCall } from '../src/testing/replies.js';
import { startStack } from '../test/support/stack.js';
import { finished, range, report, times } from './rig.js';

const STEPS = 40;
const WAITS_BEFORE = [10, 20, 30];
const NO_HOUR = { status: 400, type: 'invalid_request_error', message: 'cache_control.ttl is not supported' };

/** Each gives the replies of one wait. `pass` moves the clock and ends the task. */
const WAYS_TO_WAIT = {
  'by ending the turn': (task, pass) => [() => [task], () => pass('Waiting.')],
  'in the reply that starts the task': (task, pass) => [() => pass([task, toolCall('wait_background')])],
};

/** What the default model would charge for a run that grows to 100,000 tokens, by the scripted server's cache. */
export async function cache() {
  let script;
  const stack = await startStack((request) => script(request), { MEANWHILE_SANDBOX: 'none' }, { cache: true });
  let runs = 0;

  async function costOf(wait, { minutes, allowsHour }) {
    const name = `run-${++runs}`;
    const replies = range(STEPS).flatMap((step) => {
      const gate = join(stack.dataDirs[0], `${name}-${step}`);
      const task = bash(`until [ -e ${gate} ]; do sleep 0.05; done`, { run_in_background: true });
      const pass = (reply) => {
        stack.model.advanceClock(minutes * 60);
        writeFileSync(gate, '');
        return reply;
      };
      return [...(WAITS_BEFORE.includes(step) ? wait(task, pass) : []), () => [bash('seq 10000 11350')]];
    });
    script = ({ body }) => (body.cache_control?.ttl && !allowsHour ? NO_HOUR : (replies.shift()?.() ?? 'Done.'));
    const id = await finished(stack.client, (await stack.client.createRun({ prompt: `Do ${name}.` })).id);
    let held;
    for await (const { type, usage } of stack.client.events(id))
      if (type === 'model.reply') held = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
    return { dollars: (await stack.client.getRun(id)).usage.costUsd, held };
  }

  try {
    // These come first, since a worker remembers that the hour was refused.
    const measured = [];
    for (const [way, wait] of Object.entries(WAYS_TO_WAIT))
      measured.push({ way, wait, ...(await costOf(wait, { minutes: 20, allowsHour: true })) });
    for (const { way, wait, dollars, held } of measured) {
      const unbroken = await costOf(wait, { minutes: 0, allowsHour: false });
      const expiring = await costOf(wait, { minutes: 20, allowsHour: false });
      report(
        `${held.toLocaleString('en')} tokens and three 20-minute waits, ${way}`,
        `$${dollars.toFixed(3)}`,
        `${times(dollars / unbroken.dollars, 'no waits')}; with a 5-minute cache, ${times(expiring.dollars / unbroken.dollars, 'no waits')}`,
      );
    }
  } finally {
    await stack.close();
  }
}
