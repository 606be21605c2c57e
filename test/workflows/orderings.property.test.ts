import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isLive } from '../../src/contract/status.js';
import { bash, gate, thinking, toolCall, useApp } from '../support/harness.js';

// So low that a run continues as new every few steps.
const app = useApp({ MEANWHILE_MAX_HISTORY_EVENTS: '50' });

const move = fc.record({
  /** What happens while the model is thinking. */
  meanwhile: fc.array(
    fc.tuple(fc.constantFrom('end', 'end', 'endAndWait', 'userKills', 'message', 'interrupt'), fc.nat(20)),
    { maxLength: 2 },
  ),
  calls: fc.array(fc.tuple(fc.constantFrom('start', 'start', 'startAfter', 'check', 'kill', 'quick'), fc.nat(20)), {
    maxLength: 3,
  }),
});

/** Plays the moves against the real server. Returns the run and the messages that were sent to it. */
async function play(moves) {
  const gates = [];
  const sent = [];
  const id = `order-${crypto.randomUUID()}`;
  const startedTasks = () => app.client.tasks(id);

  async function disturb([what, index]) {
    const task = (await startedTasks()).at(index % Math.max(1, gates.length));
    if (what === 'message' || what === 'interrupt') {
      sent.push(`message ${sent.length}`);
      await app.client.sendMessage(id, { text: sent.at(-1), interrupt: what === 'interrupt' });
    } else if (task && what === 'userKills') await app.client.killTask(id, task.id);
    else if (task) {
      gates[Number(task.name)].open();
      const stillLive = async () => isLive((await startedTasks()).find((each) => each.id === task.id));
      if (what === 'endAndWait' && task.status === 'running') await expect.poll(stillLive).toBe(false);
    }
  }

  function toCall([what, index]) {
    const earlier = String(index % Math.max(1, gates.length));
    if (what === 'quick') return bash('true');
    if (what === 'check' || what === 'kill') return toolCall(`${what}_background`, { task_id: earlier });
    gates.push(gate());
    const after = what === 'startAfter' ? [earlier] : undefined;
    return bash(`${gates.at(-1).wait}; exit ${index % 2}`, {
      name: String(gates.length - 1),
      run_in_background: true,
      after,
    });
  }

  const remaining = [...moves];
  const script = async () => {
    const next = remaining.shift();
    if (!next) {
      for (const each of gates) each.open();
      return 'Waiting.';
    }
    for (const event of next.meanwhile) await disturb(event);
    return [thinking('Hm.'), ...next.calls.map(toCall), toolCall('check_background')];
  };
  const run = await app.start(script, { id, limits: { maxParallelTasks: 3 } });
  await run.completes();
  return { run, sent, gates };
}

test('in any order of replies, endings, checks, kills, messages and continue-as-new, each thing reaches the model once', async () => {
  const property = fc.asyncProperty(fc.array(move, { minLength: 3, maxLength: 7 }), async (moves) => {
    const { run, sent, gates } = await play(moves);
    expect(app.model.faults).toEqual([]);
    expect(gates.filter((each) => each.arrivals().length > 1)).toEqual([]);

    const blocks = (await app.client.transcript(run.id)).flatMap(({ content }) => content);
    expect(blocks.map(({ text }) => text).filter((text) => text?.startsWith('message '))).toEqual(sent);
    const asksForOne = new Set(blocks.filter(({ input }) => input?.task_id).map(({ id }) => id));
    for (const { id, status } of await run.tasks()) {
      const notifies = (block) => block.text?.includes(`<task_id>${id}</task_id>\n  <status>${status}<`);
      const reads = (block) =>
        asksForOne.has(block.tool_use_id) && new RegExp(`^${id} \\(\\d+\\): ${status}`).test(block.content);
      const first = blocks.findIndex((block) => notifies(block) || reads(block));
      expect(first, `the ending of ${id} was lost`).toBeGreaterThan(0);
      expect(blocks.slice(first + 1).filter(notifies), `the ending of ${id} was sent again`).toEqual([]);
    }
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 15, endOnFailure: true });
});
