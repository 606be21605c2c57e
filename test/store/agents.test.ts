import { expect, test } from 'vitest';
import { agentKeyOf, agentsBelow } from '../../src/store/agents.js';
import { RunStore } from '../../src/store/run-store.js';
import { countingStore } from '../support/counting-store.js';

test('what is below each of 100 sub-agents costs one request more than it returns, and is not stale', async () => {
  const { store, calls } = countingStore();
  const root = new RunStore(store, { id: 'root', incarnation: 'wide' });
  const children = Array.from({ length: 99 }, (_, index) => agentKeyOf(root.run, `1-${index}`));
  for (const [index, run] of children.entries()) await root.create(`agents/${index + 1}`, { run, parent: root.run });
  const grandchild = { run: agentKeyOf(children[0], '1-0'), parent: children[0] };
  await root.create('agents/100', grandchild);
  expect(await agentsBelow(store, { run: root.run, mayStartAgents: true })).toHaveLength(100);

  await root.write('agents/100', { ...grandchild, usage: { inputTokens: 5 } });
  calls.length = 0;
  const below = await Promise.all(children.map((run) => agentsBelow(store, { run, parent: { root: root.run } })));
  expect(below.flat()).toEqual([{ ...grandchild, usage: { inputTokens: 5 }, number: 100 }]);
  expect(calls).toHaveLength(children.length + 1);
});
